package pmix_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func offerTo(namespace string) pmix.Offer {
	apps := []spec.App{{Ranks: 2, Args: []string{"bin/app", "a", "b"}, Dir: "/work"}, {Ranks: 3}}
	return pmix.Offer{
		Site:   pmix.Site{Address: netip.MustParseAddrPort("127.0.0.1:9"), Host: "a"},
		Launch: msg.Launch{Namespace: namespace, Size: 5, Ranks: []int{1, 3}, Turns: []int{4, 5}, Apps: apps},
		App:    apps[0],
	}
}

func TestWhatARankIsOffered(t *testing.T) {
	const unset = "unset"
	plain := func(*pmix.Offer) {}
	forScripts := func(o *pmix.Offer) { o.ForScripts = true }
	for _, test := range []struct {
		change          func(*pmix.Offer)
		env, name, want string
	}{
		{plain, "", "PMIX_SERVER_URI41", "muster.0;tcp4://127.0.0.1:9"},
		{plain, "", "PMIX_RANK", "3"},
		{plain, "PMIX_NAMESPACE=outer", "PMIX_NAMESPACE", pmix.Namespace("secret", 0)},
		{plain, "", "OMPI_FIRST_RANKS", "0 2"},
		{plain, "", "OMPI_ARGV", "a b"},
		{plain, "", "OMPI_COMM_WORLD_SIZE", unset},
		{plain, "", "OMPI_COMM_WORLD_RANK", unset},
		{forScripts, "", "OMPI_COMM_WORLD_SIZE", "5"},
		{forScripts, "", "OMPI_COMM_WORLD_LOCAL_SIZE", "2"},
		{forScripts, "", "OMPI_COMM_WORLD_NODE_RANK", "5"},
		{plain, "", "MPIR_CVAR_PMI_VERSION", "1"},
		{func(o *pmix.Offer) { o.Need = program.OnLibpmix }, "", "MPIR_CVAR_PMI_VERSION", "x"},
		{plain, "MPIR_CVAR_PMI_VERSION=2", "MPIR_CVAR_PMI_VERSION", "2"},
		{plain, "", "OMPI_MCA_btl_sm_backing_directory", unset},
		{func(o *pmix.Offer) { o.BackingFolder = "/private" }, "", "OMPI_MCA_btl_sm_backing_directory", "/private"},
	} {
		offer := offerTo("secret")
		test.change(&offer)
		got, found := append(offer.GroupEnv(strings.Fields(test.env)), offer.RankEnv(1)...).Lookup(test.name)
		if !found {
			got = unset
		}
		if got != test.want {
			t.Errorf("with %q, %s is %q, want %q", test.env, test.name, got, test.want)
		}
	}
}

func TestAnInnerJobInheritsNothingOfAnOffer(t *testing.T) {
	offer, own := offerTo("secret"), spec.Env{"A=1", "OMPI_MCA_btl=self"}
	offer.ForScripts, offer.Universe, offer.BackingFolder = true, 8, "/dev/shm/"+spec.SessionFolderPrefix+"1"
	if diff := cmp.Diff(own, append(offer.GroupEnv(own), offer.RankEnv(0)...).WithoutOuterJob()); diff != "" {
		t.Error(diff)
	}
}

func TestTheGroupsOfAJobShareATransportKey(t *testing.T) {
	key := func(job string, group int) string {
		offer := offerTo(job)
		offer.Launch.Group = group
		value, _ := offer.GroupEnv(nil).Lookup("OMPI_MCA_orte_precondition_transports")
		return value
	}
	if first := key("a", 0); len(first) != len("0123456789abcdef-0123456789abcdef") || first != key("a", 1) || first == key("b", 0) {
		t.Errorf("two groups of one job have %s and %s, and another job has %s", first, key("a", 1), key("b", 0))
	}
}

func TestNodeNamesAreRealAndDiffer(t *testing.T) {
	for _, test := range []struct {
		listed     string
		own        int
		name, want string
	}{
		{"a,b,c", 1, "b.site", "a b.site c"},
		{"a,b,c", -1, "d", "a b c"},
		{"h,h,h", 1, "h", "h-0 h h-2"},
		{"a.one,a.two,10.0.0.1", 2, "c", "a.one a-1.two c"},
		{"10.0.0.1,10.0.0.2,10.0.0.2", 0, "a", "a 10.0.0.2 10.0.0.2-2"},
	} {
		if got := strings.Join(pmix.NodeNames(test.listed, 3, test.own, test.name), " "); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
