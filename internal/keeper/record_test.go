package keeper

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/internal/spec"
)

// Each field is set alone, so that one that is left out, or swapped with another, shows.
func testEachField[T any](t *testing.T, write func(record, T) record, read func(*record) T) {
	examples := []any{-1 << 40, true, "a\x00\xff", []string{"", strings.Repeat("long", 1<<15)}, []int{0, 8191}}
	for field := range reflect.TypeFor[T]().Fields() {
		if field.Name == "EnvPatch" { // It arrives as a part of Env.
			continue
		}
		var sent T
		for _, example := range examples {
			if value := reflect.ValueOf(example); value.Kind() == field.Type.Kind() && value.CanConvert(field.Type) {
				reflect.ValueOf(&sent).Elem().FieldByIndex(field.Index).Set(value.Convert(field.Type))
			}
		}
		if reflect.ValueOf(sent).IsZero() {
			t.Fatalf("there is no example for the field %s", field.Name)
		}
		stream := bytes.Repeat(write(newRecord(orderStart), sent).sealed(), 2)
		received, err := readRecord(iotest.HalfReader(bytes.NewReader(stream)))
		if err != nil || kind(received.nextInt()) != orderStart {
			t.Fatalf("the record with the field %s has lost its kind: %v", field.Name, err)
		}
		if got := read(&received); fmt.Sprint(got) != fmt.Sprint(sent) || len(received) > 0 {
			t.Errorf("the field %s does not come back as it was sent, or %d bytes are left over", field.Name, len(received))
		}
	}
}

func TestRecordsCarryEveryField(t *testing.T) {
	testEachField(t, record.program, (*record).nextProgram)
	testEachField(t, record.rank, (*record).nextRank)
	testEachField(t, record.processes, (*record).nextProcesses)
}

func TestAProgramArrivesWithItsWholeEnvironment(t *testing.T) {
	sent := Program{Env: []string{"A=1", "B=2"}, EnvPatch: spec.Patch{{From: 1, To: 2, Added: []string{"C=3"}}}}
	received := record{}.program(sent)
	if got := received.nextProgram().Env; !slices.Equal(got, []string{"B=2", "C=3"}) {
		t.Errorf("the environment is %q", got)
	}
}

func TestARecordThatIsCutShortIsAnError(t *testing.T) {
	whole := newRecord(orderSignal).string("text").sealed()
	for size := range len(whole) {
		if _, err := readRecord(bytes.NewReader(whole[:size])); err == nil {
			t.Errorf("%d of its %d bytes pass for a record", size, len(whole))
		}
	}
}
