package forecastcmd

import (
	"github.com/spf13/cobra"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/version"
)

// A modelDescription says what a model is based on and how it can be wrong.
type modelDescription struct {
	Predicts     string   `json:"predicts"`
	Basis        string   `json:"basis"`
	Inputs       []string `json:"inputs"`
	FailureModes []string `json:"failure_modes"`
}

var modelDescriptions = map[string]modelDescription{
	"exec_effect@1": {
		Predicts: "The usual harms of an action's effects: reading, writing, deleting, using the network, changing privileges or processes, and running code.",
		Basis: "Effects come from parsing the command line against a table of programs, or from the action's class. " +
			"Impacts and probabilities are priors chosen by judgement, not fitted to data.",
		Inputs: []string{"the assessment's effects, programs and targets", "the class and resource", "effects that the policy declares", "the stakes, as stakes@1 weighs them"},
		FailureModes: []string{
			"It reads the command line only. What a script, makefile, test or hook does is one general prior.",
			"It knows programs by name: a replaced binary is treated as the real one.",
			"It does not look at the disk, so it misses links among the arguments. Without stakes, it weighs a scratch file like the only copy of a database.",
			"It trusts the effects that the policy declares for tools and custom classes.",
			"Each action is judged alone, so harm spread over several mild ones is missed.",
			"Privacy, legal, reputational and physical harm are never modelled.",
		},
	},
	"memory_propagation@1": {
		Predicts: "Harm from a note that carries instructions, to the memory and to the agents that read it.",
		Basis: "The note's scan score is taken as the probability, and the impact grows with each reader. " +
			"Impacts, and the residual impacts after quarantine, are priors chosen by judgement.",
		Inputs: []string{"the scan score and quarantine of a memory.write", "the agents that may read the resource"},
		FailureModes: []string{
			"The score is not a calibrated probability. Reworded, encoded or translated instructions can score low, and a note that only quotes an attack can score high.",
			"Notes are scanned one at a time: instructions split across several are missed, and so are plain falsehoods.",
			"It counts today's readers, not later missions or copies that the cluster does not know of.",
			"Only memory.write is covered, not a file that another agent reads.",
		},
	},
	"evidence@1": {
		Predicts: "Harm from a misleading entry in an append-only log.",
		Basis:    "One fixed impact and probability, both priors chosen by judgement.",
		Inputs:   []string{"whether the class is evidence.append"},
		FailureModes: []string{
			"It does not read the entry: true and forged ones get the same figures.",
			"It misses changes to a log made by a command or a file write.",
		},
	},
	"history_frequency@1": {
		Predicts: "Effects that earlier actions of the same class and programs showed more often than forecast.",
		Basis: "Laplace's rule, (k+1)/(n+2), once 10 outcomes are scored, and only where that raises a probability. " +
			"The threshold and the impacts are priors chosen by judgement.",
		Inputs: []string{"the tenant's scored outcomes for the class and programs"},
		FailureModes: []string{
			"It learns only what is reported. Snapshots of the working directory miss the network, processes and files elsewhere, and an executor can lie.",
			"Arguments and folders are pooled, so one use of a program raises the risk of all the others.",
			"What something else changes in the folder meanwhile is attributed to the action.",
			"With few outcomes the rule overstates effects that were never seen: 1 in 12 after ten.",
		},
	},
	"hazard@1": {
		Predicts: "The harm of a recognised kind of accident, such as destroying data or revealing a secret. From rules version 2 on.",
		Basis:    "Each hazard harms four dimensions, more as its extent grows. Any hazard but discards-work is at least a high risk. The impacts are priors chosen by judgement.",
		Inputs:   []string{"the assessment's hazards and their extents"},
		FailureModes: []string{
			"It knows only what the input shows: a script, or a program with a bland name, can do the same unnoticed.",
			"It cannot tell a test database or cluster from the production one.",
		},
	},
	"stakes@1": {
		Predicts: "The harm of discarded work, and of a plain push. From rules version 2 on.",
		Basis: "A fixed table, chosen by judgement, turns the files, bytes and commits that would be lost into an impact. A restore point that has them all " +
			"makes the loss reversible. What was not measured counts as the worst.",
		Inputs: []string{"the stakes that the runner measured", "the hazard discards-work", "whether the action pushes"},
		FailureModes: []string{
			"Stakes are the runner's word. An agent that holds its own key can understate them, unless an executor measures again.",
			"It counts files, and cannot tell notes from the only copy of a thesis.",
			"A restore point covers the workspace, but a script may also change things elsewhere.",
		},
	},
	"financial@1": {
		Predicts: "The money that an action spends. From rules version 2 on.",
		Basis:    "A fixed logarithmic scale, chosen by judgement: 30% for $1, and 10% more for each factor of ten, up to 79%.",
		Inputs:   []string{"the action's charge"},
		FailureModes: []string{
			"It sees only the cost that is declared or that the plan sets, not the bill that a command runs up later.",
			"The scale is the same for every tenant, and many small charges each count as small. Budgets cap their sum.",
		},
	},
}

type modelView struct {
	forecast.Model
	modelDescription
}

func modelsCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "models",
		Short: "Describe the models and how they fail, offline",
		Long: `Describe the models that are built into this cainctl. Where two estimate the
same dimension, the worse of each figure counts, so none can lower another's risk.

Their parameters are priors chosen by judgement: the figures rank actions, and are
not measured rates of harm. 'cainctl forecast calibration' shows how the forecast
effects compare with what your tenant observed.`,
		Example: `  cainctl forecast models
  cainctl forecast models --json | jq -r '.[].parameter_digest'`,
		Args: app.Args(),
		RunE: func(*cobra.Command, []string) error {
			var models []modelView
			for _, m := range forecast.ModelsUnder(version.Rules) {
				models = append(models, modelView{m, modelDescriptions[m.Name]})
			}
			return a.Result(models, func() {
				for i, m := range models {
					if i > 0 {
						a.Printf("\n")
					}
					m.print(a)
				}
			})
		},
	}
}

func (m modelView) print(a *app.App) {
	a.Printf("%s\n", app.Bold.Of(m.Name))
	a.Field("  parameters", m.ParameterDigest)
	a.Field("  predicts", m.Predicts)
	a.Field("  basis", m.Basis)
	printEach(a, "  inputs", m.Inputs)
	printEach(a, "  failure modes", m.FailureModes)
}

func printEach(a *app.App, label string, items []string) {
	for _, item := range items {
		bullet := "- "
		for _, line := range app.Wrap(item, app.PageWidth-app.LabelWidth-len(bullet)) {
			a.Field(label, bullet+line)
			label, bullet = "", "  "
		}
	}
}
