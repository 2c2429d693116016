package pmi

// ForgetInterrupted is for a test that makes connections by the thousand, where a rank has one.
func ForgetInterrupted() { interrupted.Clear() }
