package fsmtest

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/authenticator"
)

// passkey takes a person some way from an invitation to a confirmed passkey, or removes one.
func (v *wideDriver) passkey() {
	name, link := choose(v.dice, v.someone(api.RoleHuman), v.someone(api.RoleHuman), "manager"), v.fresh("link")
	earlier := v.passkeys[name]
	if len(earlier) > 0 && v.percent(40) {
		v.do(choose(v.dice, name, v.someone(api.RoleOperator), v.someone(api.RoleHuman)), api.OpPasskeyRemove, api.PasskeyArgs{Name: name, Key: choose(v.dice, earlier...).Key()})
		return
	}
	v.operate(api.OpPasskeyInvite, api.Invitation{Name: name, Key: Key(link), Origin: Origin, ExpiresAt: v.Now + 1000, Confirm: v.percent(30)})
	if v.everyKey = append(v.everyKey, link); v.percent(20) {
		v.wait()
	}
	next := authenticator.New(link, Origin)
	if !v.do(link, api.OpPasskeyAdd, next.AddArgs(name)).Reply.OK {
		return
	}
	v.passkeys[name] = append(earlier, next)
	v.doAsPerson(choose(v.dice, name, name, name, v.someone(api.RoleOperator)), api.OpPasskeyConfirm, api.PasskeyArgs{Name: name, Key: next.Key()})
}

// doAsPerson often signs with a passkey, if name was ever given one.
func (v *wideDriver) doAsPerson(name string, op api.Op, args any) {
	if passkeys := v.passkeys[name]; len(passkeys) == 0 || v.percent(50) || !v.DoWith(choose(v.dice, passkeys...), op, args).Reply.OK {
		v.do(name, op, args)
	}
}
