package limits_test

import (
	"testing"

	"github.com/muster/muster/internal/limits"
)

func TestANodeThatIsDoneGivesBackOnlyItsOwnDescriptors(t *testing.T) {
	var budget limits.Budget
	first, second := budget.Open(), budget.Open()
	room := first.Unreserved()
	first.Take(room - 10)
	second.Take(4)
	if err := second.Reserve(7, 1, 1); err == nil {
		t.Error("7 descriptors fit where 6 are left")
	}
	first.Close()
	if err := second.Reserve(7, 1, 1); err != nil || second.Unreserved() != room-11 {
		t.Errorf("%d of %d are left, and the error is %v", second.Unreserved(), room, err)
	}
}
