package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
)

// The proxy's own refusals are journaled by asking under these classes, which missions do not have.
const (
	classPrivate  = "http.private"
	classProvider = "http.provider"
	classCluster  = "http.cluster"
	classTunnel   = "http.tunnel"
	classMismatch = "http.mismatch"
)

const (
	// A refusal is repeated from memory for a time that doubles from minRepeat, unless the mission changes.
	minRepeat, maxRepeat = time.Second, 5 * time.Minute
	// After refusalBurst refusals, one more is journaled each refusalInterval.
	refusalBurst, refusalInterval = 200, 10 * time.Second
	maxRefusals                   = 256
	maxStatusBytes                = 700
)

// A refusal is why a connection is not made, or not continued.
type refusal struct {
	status       int
	code, reason string
	// class is set if the cluster has yet to hear of it.
	class string
	// request is the approval request that is still open.
	request string
}

func (r *refusal) Error() string { return r.code + ": " + r.reason }

func refuseOwn(class, code, format string, args ...any) *refusal {
	return &refusal{status: http.StatusForbidden, code: code, class: class, reason: fmt.Sprintf(format, args...)}
}

func refusePrivate(t target, what string, literal target) *refusal {
	return refuseOwn(classPrivate, "PRIVATE_ADDRESS", "%s %s, which no wildcard opens; ask the mission's principal to add %s", t.host, what, scopeLine(literal.String()))
}

func refuseTunnel(format string, args ...any) *refusal {
	return refuseOwn(classTunnel, "PATHS_NOT_VISIBLE", "a tunnel shows no paths, and "+format, args...)
}

func refuseMismatch(what string, t target) *refusal {
	return refuseOwn(classMismatch, "HOST_MISMATCH", "%s is not %s, the host that was asked for", what, t.host)
}

func badRequest(reason string) *refusal {
	return &refusal{status: http.StatusBadRequest, code: string(api.CodeMalformed), reason: reason}
}

func unreachable(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadGateway, code: "UNREACHABLE", reason: fmt.Sprintf(format, args...)}
}

// refusalOf explains an error of the cluster or of the proxy.
func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	r := &refusal{status: http.StatusForbidden, code: string(client.CodeOf(err))}
	if pending, ok := errors.AsType[*permit.Pending](err); ok {
		r.request = pending.RequestID
		r.reason = fmt.Sprintf("it awaits the approval of %s in 'cainctl approvals watch', so try again later; %s", pending.Needs, pending.Always)
	} else if stopped, ok := errors.AsType[*permit.Stopped](err); ok {
		r.code, r.reason = string(stopped.Code), stopped.Error()
	} else if answer, ok := errors.AsType[*client.Error](err); ok && permit.Refused(err) {
		r.reason = answer.Message
	} else {
		r.status, r.code, r.reason = http.StatusServiceUnavailable, string(api.CodeUnavailable), "the cluster did not answer, so nothing was sent; try again"
	}
	return r
}

// writeTo has the reason in the status line too, since that is all that most clients show of a failed CONNECT.
func (r *refusal) writeTo(w io.Writer) {
	text := "CAIN: " + inert(r.Error())
	_, _ = fmt.Fprintf(w, "HTTP/1.1 %d %.*s\r\nContent-Type: text/plain\r\nX-Content-Type-Options: nosniff\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		r.status, maxStatusBytes, text, len(text)+1, text)
}

// inert escapes all but printable ASCII.
func inert(text string) string {
	var b strings.Builder
	for _, r := range text {
		if ' ' <= r && r <= '~' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// A memory keeps a retry loop from putting the same refusal in the journal again and again.
type memory struct {
	refusal *refusal
	version string
	// at is when the answer came, and until is when to ask again.
	at, until time.Time
	period    time.Duration
}

func (m *memory) store(r *refusal, version string, asked time.Time) {
	if m.version != version {
		m.period = 0
	}
	m.period = min(max(2*m.period, minRepeat), maxRepeat)
	m.refusal, m.version, m.at, m.until = r, version, time.Now(), asked.Add(m.period)
}

// holds reports whether the refusal also answers a caller who came at arrived.
func (m *memory) holds(version string, arrived time.Time) bool {
	return m.refusal != nil && m.version == version && (arrived.Before(m.at) || arrived.Before(m.until))
}

// record counts a refusal for the report, and journals it if the cluster did not make it.
func (p *Proxy) record(t target, r *refusal) {
	if r.status != http.StatusForbidden {
		return
	}
	entry := Refusal{Host: t.name(), Code: r.code, Reason: inert(r.reason), Count: 1}
	p.mu.Lock()
	i := slices.IndexFunc(p.refusals, func(old Refusal) bool { return old.Host == entry.Host && old.Code == entry.Code })
	if i < 0 && len(p.refusals) >= maxRefusals {
		entry = Refusal{Host: otherHosts, Code: "TOO_MANY", Reason: "further refusals are only counted", Count: 1}
		i = slices.IndexFunc(p.refusals, func(old Refusal) bool { return old.Host == otherHosts })
	}
	if i < 0 {
		p.refusals = append(p.refusals, entry)
	} else {
		p.refusals[i].Count++
	}
	journal := r.class != "" && p.firstInAWhile(r.class+" "+t.String(), r)
	p.mu.Unlock()
	if journal {
		p.journal(t, r.class)
	}
	if i < 0 && p.config.OnRefusal != nil {
		p.config.OnRefusal(entry)
	}
}

// firstInAWhile needs p.mu.
func (p *Proxy) firstInAWhile(key string, r *refusal) bool {
	m, now := p.journaled[key], time.Now()
	if m.holds("", now) || !p.refusalRate.Allow() {
		return false
	}
	if len(p.journaled) >= maxSites {
		clear(p.journaled)
	}
	m.store(r, "", now)
	p.journaled[key] = m
	return true
}

// journal outlasts the sandbox for a moment, so that a refusal in its last instant is on record too.
func (p *Proxy) journal(t target, class string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), lastWordTimeout)
	defer cancel()
	reply, err := p.config.Agent.Invoke(ctx, p.invokeArgs(api.Action{Class: class, Resource: "net:" + t.name()}), nil)
	if err == nil { // the mission has the class, which opens nothing
		p.report(reply.Result.AuthorizationID, api.NotRun, nil)
	}
}

// shortfall returns what is left of a budget or limit of dimension d, if err is a refusal for want of it.
func shortfall(err error, d contract.Dimension) (left int64, ok bool) {
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Code != api.CodeBudgetExhausted || e.Details == nil || e.Details.Field != d.String() || e.Details.Usage == nil {
		return 0, false
	}
	return leftOf(*e.Details.Usage), true
}

func leftOf(u api.Usage) int64 { return u.Limit - u.Used - u.Held }
