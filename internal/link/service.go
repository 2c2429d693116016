package link

// serviceMessages are those between a resident server and its clients other than nodes.
func serviceMessages() []any { return nil }
