package pmi

// ForgetInterrupted drops the connections that are kept for a later Init. A rank has only one, but a fuzz test makes thousands.
func ForgetInterrupted() { interrupted.Clear() }
