package spec

// A Patch makes one list of variables from another, its base. An empty Patch leaves the base as it is.
type Patch []PatchStep

// A PatchStep copies the base's entries From up to To, and then adds some of its own.
type PatchStep struct {
	From, To int
	Added    []string
}

// Apply returns the list that p makes of a base that it [Patch.Fits].
func (p Patch) Apply(base []string) []string {
	if len(p) == 0 {
		return base
	}
	var list []string
	for _, step := range p {
		list = append(append(list, base[step.From:step.To]...), step.Added...)
	}
	return list[:len(list):len(list)]
}

// Fits reports whether p copies only entries that a base of that length has, and no more than that many.
func (p Patch) Fits(length int) bool {
	copied := 0
	for _, step := range p {
		if step.From < 0 || step.To < step.From || step.To > length {
			return false
		}
		copied += step.To - step.From
	}
	return copied <= length
}

// A SharedEnv is an environment that is kept as its difference from one that others have too.
type SharedEnv struct {
	Base  Env
	Patch Patch
}

// Whole returns the environment. It may be a new copy, so whoever holds many programs does not keep it.
func (s SharedEnv) Whole() Env { return s.Patch.Apply(s.Base) }

// An EnvSharer turns the environments of many programs into patches of few bases. The zero value is ready for use.
//
// The first is a base. A later one replaces it when the patches have cost as much as a new base does, so an unusual first
// program does not make every patch large.
type EnvSharer struct {
	base   Env
	places map[string]int // places has the index of each entry of base, once that is needed.
	spent  int            // spent counts the steps and entries of the patches of base.
}

// Share returns env in its shared form. The caller does not change env afterwards.
func (s *EnvSharer) Share(env Env) SharedEnv {
	if len(s.base) > 0 {
		if len(env) == len(s.base) && &env[0] == &s.base[0] { // Most programs have the very same slice.
			return SharedEnv{Base: s.base}
		}
		patch := s.patchFor(env)
		if len(patch) == 1 && patch[0].To-patch[0].From == len(s.base) && patch[0].Added == nil {
			return SharedEnv{Base: s.base}
		}
		for _, step := range patch {
			s.spent += 1 + len(step.Added)
		}
		if s.spent <= max(len(s.base), len(env)) {
			return SharedEnv{s.base, patch}
		}
	}
	*s = EnvSharer{base: env[:len(env):len(env)]}
	return SharedEnv{Base: s.base}
}

func (s *EnvSharer) patchFor(env Env) Patch {
	patch, copied := Patch{{}}, 0
	for _, entry := range env {
		last := &patch[len(patch)-1]
		at, isInBase := s.find(entry, last.To)
		switch {
		case !isInBase || copied == len(s.base):
			last.Added = append(last.Added, entry)
			continue
		case at == last.To && last.Added == nil:
			last.To++
		default:
			patch = append(patch, PatchStep{From: at, To: at + 1})
		}
		copied++
	}
	return patch
}

// find looks for an entry in the base, first where it is likely to be.
func (s *EnvSharer) find(entry string, likely int) (at int, found bool) {
	if likely < len(s.base) && s.base[likely] == entry {
		return likely, true
	}
	if s.places == nil {
		s.places = make(map[string]int, len(s.base))
		for i, known := range s.base {
			s.places[known] = i
		}
	}
	at, found = s.places[entry]
	return at, found
}

// Whole returns the app with its patches applied, so that Env and Given are its own.
func (a App) Whole() App {
	a.Env, a.Given = a.EnvPatch.Apply(a.Env), a.GivenPatch.Apply(a.Given)
	a.EnvPatch, a.GivenPatch = nil, nil
	return a
}

// An AppSharer is an [EnvSharer] for apps.
type AppSharer struct{ env, given EnvSharer }

// Share undoes [App.Whole].
func (s *AppSharer) Share(whole App) App {
	env, given := s.env.Share(whole.Env), s.given.Share(whole.Given)
	whole.Env, whole.EnvPatch, whole.Given, whole.GivenPatch = env.Base, env.Patch, given.Base, given.Patch
	return whole
}

// WithEnvs returns a copy of apps, each with the environment that envOf makes from its whole form.
func WithEnvs(apps []App, envOf func(whole App) Env) []App {
	var sharer AppSharer
	changed := make([]App, len(apps))
	for i, app := range apps {
		app = app.Whole()
		app.Env = envOf(app)
		changed[i] = sharer.Share(app)
	}
	return changed
}
