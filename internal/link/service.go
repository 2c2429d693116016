package link

import "github.com/muster/muster/internal/msg"

// serviceMessages are those between a resident server and its clients other than nodes.
func serviceMessages() []any {
	return []any{
		msg.Welcome{}, msg.UseNames{}, msg.Put{}, msg.Get{}, msg.Delete{}, msg.Arrive{}, msg.Result{}, msg.List{}, msg.Listing{},
		msg.Survey{}, msg.ServerStatus{}, msg.Calling{},
	}
}
