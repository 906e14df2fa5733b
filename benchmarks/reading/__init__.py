"""How well the log reader does on labelled logs, above all on those of tools that it has no rules for."""
