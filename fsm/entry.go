package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// An Item is one step of the log. One with only At set advances log time.
type Item struct {
	// At is the leader's timestamp, in Unix milliseconds. Log time is the latest so far.
	At      int64
	Command *Command
	// Assessment is the leader's assessment of the command's action and input.
	Assessment *forecast.Assessment
	// ModelSet is the digest of the leader's assessment models.
	ModelSet string
	// Salt is the leader's random text for the decision's details, if State.NeedsSalt says so.
	Salt string
	// Genesis is the cluster's first roster.
	Genesis *contract.Signed
	// Rules is, with Genesis, the cluster's first rules version and, with an Assessment, the version
	// that it was made for, if known. In an item with neither those nor a command, it raises the version.
	Rules int64
}

// An entry is its format number, the number of items, and the items. An item is
// At and Rules, then six fields, each with its length first and empty if absent:
// the command's signed bytes, key and signature, the assessment's JSON, the
// model set, and the genesis roster's JSON. All numbers are unsigned varints.
// The Rules of a cluster.upgrade is the new version, so that an older program asks to be upgraded.
// An entry in which some item has a salt is of saltedFormat, and gives each item a seventh field.
const entryFormat, saltedFormat = 1, 2

// EncodeEntry returns the bytes of the entry that contains items. It replaces an
// assessment that cannot be encoded by an opaque one, and drops the fields that are newer than the item's Rules.
func EncodeEntry(items []Item) []byte {
	format := uint64(entryFormat)
	if slices.ContainsFunc(items, func(item Item) bool { return item.Salt != "" }) {
		format = saltedFormat
	}
	data := binary.AppendUvarint(make([]byte, 0, 1024*len(items)), format)
	data = binary.AppendUvarint(data, uint64(len(items)))
	for i := range items {
		item := &items[i]
		var command Command
		var assessment, genesis []byte
		if item.Command != nil {
			command = *item.Command
		}
		if item.Assessment != nil {
			var err error
			if assessment, err = cj1.Marshal(item.Assessment); err != nil {
				item.Assessment = unassessed()
				assessment = cj1.MustMarshal(item.Assessment)
			}
			assessment = item.trimAssessment(assessment)
		}
		if item.Genesis != nil {
			genesis = cj1.MustMarshal(item.Genesis)
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(item.At)), uint64(item.newestRules()))
		data = appendField(data, command.message)
		data = appendField(data, command.signed.Key)
		data = appendField(data, command.signed.Sig)
		data = appendField(data, assessment)
		data = appendField(data, item.ModelSet)
		if data = appendField(data, genesis); format == saltedFormat {
			data = appendField(data, item.Salt)
		}
	}
	return data
}

func unassessed() *forecast.Assessment {
	return &forecast.Assessment{Effects: []string{contract.EffectUnknown}, Opaque: true, Reason: "NOT_ASSESSED", UnresolvedBP: 10_000}
}

func appendField[T ~string | ~[]byte](data []byte, field T) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

// DecodeEntry reads an entry. The items share memory with data.
func DecodeEntry(data []byte) ([]Item, error) {
	r := reader{data: data}
	if err := r.format("log entry", saltedFormat); err != nil {
		return nil, err
	}
	var items []Item
	for range r.number() {
		item, err := r.item()
		if err != nil {
			return nil, fmt.Errorf("item %d of a log entry: %w", len(items), err)
		}
		if data[0] == saltedFormat {
			item.Salt = string(r.field())
		}
		items = append(items, item)
	}
	return items, r.end()
}

func (r *reader) item() (Item, error) {
	item := Item{At: r.number(), Rules: r.number()}
	message, key, signature, assessment, modelSet, genesis := r.field(), r.field(), r.field(), r.field(), r.field(), r.field()
	switch {
	case r.damaged || item.At > maxTime || len(message) > 0 && !bytes.HasPrefix(message, []byte(messagePrefix)):
		return item, errDamaged
	case item.Rules > Rules:
		return item, errNewerRules(item.Rules)
	case len(message) > 0:
		command, refusal := parseMessage(message, contract.Key(key), string(signature), ops)
		if refusal != nil {
			return item, errors.New(refusal.Message)
		}
		item.Command = command
	}
	item.ModelSet = string(modelSet)
	return item, errors.Join(decodeIfPresent(assessment, &item.Assessment), decodeIfPresent(genesis, &item.Genesis))
}

func decodeIfPresent(text []byte, v any) error {
	if len(text) == 0 {
		return nil
	}
	return cj1.Unmarshal(text, v)
}

// maxTime leaves room to add any duration and still have a CJ1 number.
const maxTime = cj1.MaxInt / 2

var errDamaged = errors.New("the data is cut short or damaged")

// A reader reads numbers and fields from a buffer. After the first error it returns zero values.
type reader struct {
	data    []byte
	damaged bool
}

func (r *reader) number() int64 {
	n, width := binary.Uvarint(r.data)
	if r.damaged = r.damaged || width <= 0 || n > cj1.MaxInt; r.damaged {
		return 0
	}
	r.data = r.data[width:]
	return int64(n)
}

func (r *reader) take(n int64) []byte {
	if r.damaged = r.damaged || n > int64(len(r.data)); r.damaged {
		return nil
	}
	field := r.data[:n:n]
	r.data = r.data[n:]
	return field
}

func (r *reader) field() []byte { return r.take(r.number()) }

func (r *reader) format(what string, known int64) error {
	switch format := r.number(); {
	case format > known:
		return fmt.Errorf("a %s has format %d, but this program knows only up to %d: upgrade it", what, format, known)
	case format == 0:
		return errDamaged
	}
	return nil
}

func (r *reader) end() error {
	if r.damaged || len(r.data) > 0 {
		return errDamaged
	}
	return nil
}
