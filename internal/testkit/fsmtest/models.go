package fsmtest

import (
	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// CallsModels is an edit that lets a mission call any model.
func CallsModels(m *contract.Mission) {
	m.AllowedActionClasses = append(m.AllowedActionClasses, contract.ClassModelCall, contract.ClassModelUnbounded)
	m.ResourceScope = append(m.ResourceScope, "model:**")
}

// CallModel invokes a model call as a gateway does, with a hold of some micros and a tenth as many tokens.
func (w *World) CallModel(name, mission, model string, micros int64) Answer {
	w.Helper()
	action := api.Action{Class: contract.ClassModelCall, Resource: contract.ModelPrefix + model, Cost: modelCost(micros)}
	return w.Ask(name, api.OpInvoke, api.AdmitArgs{MissionID: mission, Action: action, Executor: "executor"})
}

// SettleCall has the executor report a call's cost, in the terms of CallModel.
func (w *World) SettleCall(mission, id string, status api.OutcomeStatus, micros int64) Answer {
	w.Helper()
	return w.Report("executor", mission, id, status, func(o *api.OutcomeArgs) { o.Cost = modelCost(micros) })
}

func modelCost(micros int64) contract.Cost {
	return contract.Cost{"cost_micros": micros, "tokens": micros / 10}
}
