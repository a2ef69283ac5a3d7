package provider

import (
	"fmt"
	"strconv"
	"strings"
)

// A reader fills in a Request from its body.
type reader struct {
	*Request
	fields
	endpoint Endpoint
	root     *value
}

// outputLimit reads a limit. Some servers take 0 or -1 for none.
func (r *reader) outputLimit(v *value) int64 {
	if n := r.number(v, -1, maxCount); n > 0 {
		return n
	}
	return noLimit
}

// lower sets an object's member to limit, unless its own value, has, is within that.
func lower(object, old *value, name string, has, limit int64) []edit {
	if old.present() && has <= limit && has != noLimit {
		return nil
	}
	return []edit{set(object, old, name, strconv.FormatInt(limit, 10))}
}

// image notes an input whose tokens its bytes do not bound.
func (r *reader) image() { r.wholeWindow, r.bound.ImageInput = true, true }

// unseen notes a file, or state that the provider keeps, which can hold anything.
func (r *reader) unseen() {
	r.image()
	r.bound.AudioInput = true
}

// audio notes a recording, or a video with its sound.
func (r *reader) audio() {
	r.unseen()
	r.bound.CarriesAudio = true
}

// unbounded notes the first reason why the cost has no bound.
func (r *reader) unbounded(reason string) {
	r.unseen()
	if r.Unbounded == "" {
		r.Unbounded = reason
	}
}

// unboundedType is for a type of tool or content that the provider runs, or that is not known.
func (r *reader) unboundedType(what, name string) {
	if len(name) > 48 || !isWord(name, "_-.") {
		r.unbounded(what + " of an unknown type")
		return
	}
	r.unbounded(fmt.Sprintf("%s of type %s", what, name))
}

// unboundedFields is for top-level fields that make the provider do more than run one model once.
func (r *reader) unboundedFields(names ...string) {
	for _, name := range names {
		if r.get(r.root, name).filled() {
			r.unbounded("the field " + name)
		}
	}
}

// option reads the name of a tier or region, which may reach a message.
func (r *reader) option(name, absent string) string {
	text := strings.ToLower(r.text(r.root, name))
	if text == "" {
		return absent
	}
	if len(text) > 40 || !isWord(text, "_-") {
		r.fail("%q is not a valid name", name)
	}
	return text
}

// cacheControls looks for Anthropic's cache_control, which compatible upstreams also pass on.
// It can be on nearly any block; one that is only the caller's data makes the hold a little higher.
func (r *reader) cacheControls(v *value) {
	for _, child := range v.children {
		if child.kind() == '{' && sameLetters(child.name, "cache_control") {
			r.bound.CacheWrite = true
			for _, member := range child.children {
				if sameLetters(member.name, "ttl") && member.present() && string(member.raw) != `"5m"` {
					r.bound.CacheWrite1h = true
				}
			}
		}
		r.cacheControls(child)
	}
}

// modalities reads the forms of output that are asked for.
func (r *reader) modalities(list *value) {
	for _, v := range list.list() {
		switch name := r.unquote(v, list.name); strings.ToLower(name) {
		case "text", "modality_unspecified":
		case "audio":
			r.bound.AudioOutput = true
		case "image":
			r.bound.ImageOutput = true
		default:
			r.unboundedType("output", name)
		}
	}
}
