"""One module a CI provider. Each turns its webhooks into notices, and a notice into a build."""
