"""Print ROOT's CPU seconds per toy for the HistFactory XML in a folder. Runs in ROOT's Python."""

import sys
import time
from pathlib import Path

import ROOT

mu, backend, budget = float(sys.argv[1]), sys.argv[2], float(sys.argv[3])
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
ROOT.gErrorIgnoreLevel = ROOT.kFatal
file = ROOT.TFile(str(next(Path().rglob("*_combined_*_model.root"))))
space = file.Get("combined")
config = space.obj("ModelConfig")
pdf, poi, auxiliary = (
    config.GetPdf(),
    config.GetParametersOfInterest()[0],
    config.GetGlobalObservables(),
)
poi.setRange(0, 20 * mu)
nll = pdf.createNLL(space.data("obsData"), GlobalObservables=auxiliary, EvalBackend=backend)
parameters = ROOT.RooArgSet(config.GetNuisanceParameters(), poi)
minimizer = ROOT.RooMinimizer(nll)
minimizer.setStrategy(0)
minimizer.setPrintLevel(-1)


def fit(*, held: bool) -> None:
    """Run MIGRAD with the signal strength held or free."""
    poi.setConstant(held)
    minimizer.minimize("Minuit2", "Migrad")


poi.setVal(mu)
fit(held=True)
generating = parameters.snapshot()
# In ROOT's favour, generating is not timed and only the auxiliary measurements fluctuate, which
# spares it new data for its compiled likelihood.
toys, seconds, done = pdf.generateSimGlobal(auxiliary, 300), 0.0, 0
while seconds < budget and done < toys.numEntries():
    auxiliary.assign(toys.get(done))
    parameters.assign(generating)
    began = time.process_time()
    fit(held=True)
    fit(held=False)
    seconds, done = seconds + time.process_time() - began, done + 1
print(seconds / done)
