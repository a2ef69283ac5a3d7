package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
)

// A fingerprint is half a SHA-256. Nonces are kept per signer, so finding two
// commands with one fingerprint affects only that signer.
type fingerprint [16]byte

func fingerprintOf(data []byte) fingerprint {
	sum := sha256.Sum256(data)
	return fingerprint(sum[:len(fingerprint{})])
}

// nonces remembers each journaled command until it expires. The first reply
// isn't kept: it is in the journal, at index.
type nonces struct {
	spent    map[fingerprint]spentNonce
	bySecond nonceLists
	// dropped counts deletions since spent was made.
	dropped int
}

type spentNonce struct {
	command fingerprint
	index   int64
}

// nonceLists has nonces by the second in which their command expires. A list only
// grows until it is dropped, so a snapshot can share it.
type nonceLists map[int64][]listedNonce

type listedNonce struct {
	nonce fingerprint
	spentNonce
}

func newNonces() nonces {
	return nonces{spent: map[fingerprint]spentNonce{}, bySecond: nonceLists{}}
}

func nonceOf(c *Command) fingerprint {
	text := append(append(make([]byte, 0, 256), c.body.Tenant...), ' ')
	return fingerprintOf(append(append(append(text, c.body.Nonce...), ' '), c.signed.Key...))
}

// find says whether the command's nonce is spent and, if by this very command, where.
func (n *nonces) find(c *Command) (index int64, spent, same bool) {
	entry, spent := n.spent[c.nonce]
	return entry.index, spent, spent && entry.command == fingerprintOf(c.message)
}

func (n *nonces) spend(c *Command, index int64) {
	n.add(c.body.ExpiresAt/1000, c.nonce, spentNonce{fingerprintOf(c.message), index})
}

func (n *nonces) add(second int64, nonce fingerprint, entry spentNonce) {
	n.spent[nonce] = entry
	n.bySecond[second] = append(n.bySecond[second], listedNonce{nonce, entry})
}

// forget drops the commands that expired in a second before now's.
func (n *nonces) forget(now int64) {
	for second, list := range n.bySecond {
		if second < now/1000 {
			for _, listed := range list {
				delete(n.spent, listed.nonce)
			}
			delete(n.bySecond, second)
			n.dropped += len(list)
		}
	}
	// A map never shrinks, and under steady turnover it grows to twice the size of its contents.
	if n.dropped > len(n.spent) {
		fresh := make(map[fingerprint]spentNonce, len(n.spent))
		maps.Copy(fresh, n.spent)
		n.spent, n.dropped = fresh, 0
	}
}

// appendTo writes the number of seconds and, for each, the second, the number
// of its nonces, and each nonce with its command's fingerprint and index.
func (lists nonceLists) appendTo(data []byte) []byte {
	data = binary.AppendUvarint(data, uint64(len(lists)))
	for _, second := range sortedKeys(lists) {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(second)), uint64(len(lists[second])))
		for _, entry := range lists[second] {
			data = binary.AppendUvarint(append(append(data, entry.nonce[:]...), entry.command[:]...), uint64(entry.index))
		}
	}
	return data
}

func (n *nonces) readFrom(r *reader) {
	const width = len(fingerprint{})
	for seconds := r.number(); seconds > 0 && !r.damaged; seconds-- {
		second := r.number()
		for range r.number() {
			pair, index := r.take(2*int64(width)), r.number()
			if r.damaged {
				return
			}
			n.add(second, fingerprint(pair[:width]), spentNonce{fingerprint(pair[width:]), index})
		}
	}
}
