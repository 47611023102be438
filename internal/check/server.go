package check

import (
	"errors"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// onServer returns the findings for the stores of one backend. If the backend fails, that error is the last.
func onServer(s *session.Session, stores []*store.Store) []error {
	setup, err := inspect(s, stores)
	if err != nil {
		return []error{err}
	}
	if setup.SplitsPlans {
		// No read can be trusted, so nothing more can be found.
		return []error{errSplit(s.Sharded)}
	}
	findings := permissions(setup, stores)
	denied := len(setup.DeniedCommands)+len(setup.DeniedKeys) > 0
	keys := takeSample(s)
	for _, st := range stores {
		if eviction := evictable(s, st, setup.EvictionPolicy, keys); eviction != nil {
			findings = append(findings, eviction)
		}
		if stray := keys.otherHashTags(st); stray != nil {
			findings = append(findings, stray)
		}
		unbuilt, err := st.Indexes.Unbuilt(s)
		findings = append(findings, unbuilt...)
		switch {
		case fault.IsDamage(err), errors.Is(err, backend.ErrUnsupported):
			findings = append(findings, err)
		case err != nil && !denied:
			// With a permission missing, the failure would only repeat that finding.
			return append(findings, err)
		}
	}
	if err := s.Context.Err(); err != nil {
		findings = append(findings, err)
	}
	return findings
}

func errSplit(sharded bool) error {
	if sharded {
		return fault.New(backend.ErrUnsupported,
			`the proxy sends keys with one hash tag to different servers, so objects would come back wrong: turn on its hash tags, as by twemproxy's hash_tag: "{}"`)
	}
	return fault.New(backend.ErrUnsupported,
		"the address has several shards behind it, so objects would come back wrong: give the driver WithSharded(), and the repositories WithHashTags()")
}

// sampleID stands for any id. It is text, an integer, and the start of a UUID, so it suits most key patterns.
const sampleID = "1"

// sampleKeys returns a key of each sort that the store uses.
func sampleKeys(st *store.Store) []string {
	root := st.Objects.Keys.Root(sampleID)
	return slices.Concat([]string{root}, st.Objects.TopKeys(root), []string{layout.LoadLease(root)}, st.Indexes.Keys())
}

func inspect(s *session.Session, stores []*store.Store) (backend.Setup, error) {
	if s.Inspector == nil {
		// The driver tells nothing, but a read still shows whether its server can be reached.
		_, err := s.One(layout.Op(backend.Get, layout.LoadLease(stores[0].Objects.Keys.Root(sampleID))))
		return backend.Setup{}, err
	}
	var req backend.InspectRequest
	for _, st := range stores {
		req.Keys = append(req.Keys, sampleKeys(st)...)
		if st.Objects.Model.Streams {
			req.Kinds = layout.StreamKinds()
		}
		if st.Notifications {
			req.Channels = append(req.Channels, st.Objects.Keys.Root(sampleID))
		}
	}
	return s.Inspector.Inspect(s.Context, req)
}

// permissions has one finding for all the denied commands, and one for each collection with a denied key or channel.
func permissions(setup backend.Setup, stores []*store.Store) []error {
	var findings []error
	if len(setup.DeniedCommands) > 0 {
		findings = append(findings, fault.New(backend.ErrUnsupported,
			"the ACL user may not run every command that automap needs: add +%s to its rules", strings.Join(setup.DeniedCommands, " +")))
	}
	for _, st := range stores {
		keys := sampleKeys(st)
		if i := slices.IndexFunc(keys, func(key string) bool { return slices.Contains(setup.DeniedKeys, key) }); i >= 0 {
			findings = append(findings, fault.At(keys[i], "", fault.New(backend.ErrUnsupported,
				"the ACL user may not read and write keys such as this one: add ~%s* to its rules", globEscaper.Replace(st.Objects.Keys.Base()))))
		}
		if st.Notifications && slices.Contains(setup.DeniedChannels, st.Objects.Keys.Root(sampleID)) {
			findings = append(findings, fault.New(backend.ErrUnsupported,
				"the ACL user may not publish and subscribe to the channels of WithNotifications, so watchers learn of a change only by polling: add +publish +subscribe +unsubscribe &%s* to its rules",
				globEscaper.Replace(st.Objects.Keys.Base())))
		}
	}
	return findings
}

// globEscaper turns text into an ACL pattern that matches it. A pattern cannot hold a space.
var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, " ", "?")

// evictable returns a finding if the policy can take keys from objects that are not prepared for that.
func evictable(s *session.Session, st *store.Store, policy string, keys sample) error {
	if policy == "" || st.Eviction {
		return nil
	}
	configured := st.TTL > 0 || st.SlidingTTL > 0 || st.Objects.Model.Expires != nil
	if strings.HasPrefix(policy, "volatile-") && !configured && !keys.hasDeadline(s, st) {
		return nil
	}
	return fault.New(backend.ErrUnsupported,
		"the server's maxmemory-policy %s can evict one key of an object under %q, which would then come back incomplete: add WithEviction(), or set the policy to noeviction",
		policy, st.Objects.Keys.Base())
}
