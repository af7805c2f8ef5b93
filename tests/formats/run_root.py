"""Record what ROOT makes of a HistFactory XML file. It needs a Python that has ROOT.

    python run_root.py TOP.xml OUTPUT_FOLDER

Run it where hist2workspace would be run. For each measurement it writes the parameters, -2 ln L at
random points less its value at the start, and the best fit, and exports HS3 where ROOT can.
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree


def record(workspace):
    config, data = workspace["ModelConfig"], workspace["obsData"]
    # Given the global observables, ROOT would cut each Gaussian off at the end of their range.
    nll = config.GetPdf().createNLL(data)
    free = [v for v in nll.getParameters(data) if not v.isConstant()]
    parameters = {v.GetName(): [v.getVal(), v.getMin(), v.getMax()] for v in free}
    start, points, rng = nll.getVal(), [], random.Random(1)
    for spread in (0.1, 0.5, 1.0, 2.0):
        for v in free:
            value, low, high = parameters[v.GetName()]
            step = spread * rng.uniform(-1, 1) * (2 if low < 0 == value else 0.2)
            v.setVal(min(max(value + step, low + 1e-3), high))
        points.append([[v.getVal() for v in free], 2 * (nll.getVal() - start)])
    for v in free:
        v.setVal(parameters[v.GetName()][0])
    minimizer = ROOT.RooMinimizer(nll)
    minimizer.setPrintLevel(-1)
    minimizer.setEps(1e-4)
    minimizer.minimize("Minuit2", "migrad")
    poi = config.GetParametersOfInterest().first().getVal()
    return {
        "parameters": parameters,
        "points": points,
        "poi": poi,
        "fall": 2 * (start - nll.getVal()),
    }


if __name__ == "__main__":
    import ROOT

    top, output = map(Path, sys.argv[1:])
    subprocess.run(["hist2workspace", top], check=True, capture_output=True)
    tree, found = ElementTree.parse(top).getroot(), {}
    for name in (m.get("Name") for m in tree.iter("Measurement")):
        file = ROOT.TFile(f"{tree.get('OutputFilePrefix')}_combined_{name}_model.root")
        workspace = file.Get("combined")
        try:
            exported = ROOT.RooJSONFactoryWSTool(workspace).exportJSONtoString()
            (output / f"{name}_hs3.json").write_text(json.dumps(json.loads(str(exported))) + "\n")
        except ROOT.std.runtime_error:
            print(f"ROOT cannot export {name} as HS3")
        found[name] = record(workspace)
    (output / "root_values.json").write_text(json.dumps(found) + "\n")
