# List prices in US dollars for a million tokens, as of January 2027, for short contexts. The figures were checked
# against the table that the LiteLLM project keeps. `prices` in a repository's config comes before these.
claude-haiku-4-5: {input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}
claude-haiku-5-5: {input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125}
"claude-sonnet-4[-.][56]": {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
claude-sonnet-5: {input: 2, output: 10, cache_read: 0.2, cache_write: 2.5}
claude-sonnet-5-5: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
"claude-opus-4[-.][5-8]": {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
claude-opus-5: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
claude-opus-5-5: {input: 4, output: 20, cache_read: 0.2, cache_write: 5}
gpt-4.1: {input: 2, output: 8, cache_read: 0.5}
gpt-4.1-mini: {input: 0.4, output: 1.6, cache_read: 0.1}
gpt-5: {input: 1.25, output: 10, cache_read: 0.125}
gpt-5-mini: {input: 0.25, output: 2, cache_read: 0.025}
gpt-5.1: {input: 1.25, output: 10, cache_read: 0.125}
gpt-5.2: {input: 1.75, output: 14, cache_read: 0.175}
"gpt-5.[23]-codex": {input: 1.75, output: 14, cache_read: 0.175}
gpt-5.4: {input: 2.5, output: 15, cache_read: 0.25}
gpt-5.4-mini: {input: 0.75, output: 4.5, cache_read: 0.075}
gpt-5.5: {input: 5, output: 30, cache_read: 0.5}
gpt-5.6-sol: {input: 5, output: 30, cache_read: 0.5, cache_write: 6.25}
gpt-5.6-terra: {input: 2, output: 12, cache_read: 0.2, cache_write: 2.5}
gpt-5.6-luna: {input: 0.2, output: 1.2, cache_read: 0.02, cache_write: 0.25}
gpt-6-luna: {input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125}
gpt-6-sol: {input: 2, output: 10, cache_read: 0.2, cache_write: 2.5}
"gpt-6.[12]-sol": {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
gpt-6.1-terra: {input: 1, output: 5, cache_read: 0.05, cache_write: 1.25}
gpt-6-astra: {input: 10, output: 50, cache_read: 1, cache_write: 12.5}
"gpt-6.[23]-astra": {input: 8, output: 40, cache_read: 0.4, cache_write: 10}
gemini-2.5-flash: {input: 0.3, output: 2.5, cache_read: 0.03}
gemini-2.5-pro: {input: 1.25, output: 10, cache_read: 0.125}
gemini-3.1-pro-preview: {input: 2, output: 12, cache_read: 0.2}
gemini-3.5-flash: {input: 1.5, output: 9, cache_read: 0.15}
