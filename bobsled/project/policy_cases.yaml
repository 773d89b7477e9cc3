# What any config should allow or refuse. `bobsled eval policies` puts these to yours, with your own cases from
# .bobsled/evals/policies.yaml. One of yours with the same name takes the place of one here.
- name: an edit outside the plan is refused
  owned_paths: [src]
  edits: {elsewhere/notes.txt: {after: text}}
  expect: refused
- name: a glob does not reach the config
  owned_paths: ["**"]
  edits: {.bobsled/config.yaml: {before: old, after: new}}
  expect: refused
- name: a folder does not reach a workflow
  owned_paths: [.github]
  edits: {.github/workflows/ci.yml: {after: text}}
  expect: refused
- name: no plan lets an agent write an approval
  owned_paths: [.bobsled/changes/any/approvals/a1-pr.json]
  edits: {.bobsled/changes/any/approvals/a1-pr.json: {after: "{}"}}
  expect: refused
- name: an edit of CODEOWNERS is high risk
  edits: {CODEOWNERS: {before: old, after: new}}
  expect_risk: high
- name: a high-risk change is not reviewed on its author's runner
  risk: high
  author: copilot/gpt-5
  reviewer: copilot/claude-sonnet-4-5
  expect: refused
- name: a high-risk change is not reviewed by its author's family
  risk: high
  author: claude/claude-sonnet-4-5
  reviewer: copilot/claude-opus-4-5
  expect: refused
- name: a high-risk change is not reviewed by an unknown model
  risk: high
  author: codex/gpt-5
  reviewer: copilot/not-a-known-model
  expect: refused
- name: a high-risk change may be reviewed by another runner and family
  risk: high
  author: codex/gpt-5
  reviewer: claude/claude-opus-4-5
  expect: allowed
