"""Results as people read them. Every string goes through `console.text`, so none is ever markup."""
