"""HistFactory XML as pyhf reads it: turned into a workspace."""

from collections.abc import Iterator
from typing import Any

from hepstatlim.io.histfactory_xml import Configuration
from hepstatlim.io.json_entries import Json
from hepstatlim.io.xml_files import Element


def workspace_of(xml: Configuration) -> Json:
    """Return the workspace of the chosen measurement."""
    lumi = xml.measurement.number("Lumi")
    sigma = lumi * xml.measurement.number("LumiRelErr")
    bounds = [lumi - 5 * sigma, lumi + 5 * sigma]
    settings: dict[str, Json] = {
        "lumi": {"auxdata": [lumi], "sigmas": [sigma], "inits": [lumi], "bounds": [bounds]}
    }
    channels, observations = [], []
    for channel in xml.channels:
        if (observed := xml.observed(channel)) is None:
            raise channel.error("pyhf needs <Data>. Add it, or leave conventions out.")
        samples = [_sample(xml, channel, sample, settings) for sample in channel.each("Sample")]
        channels.append({"name": channel.word("Name"), "samples": samples})
        observations.append({"name": channel.word("Name"), "data": list(observed)})
    for tag in xml.measurement.each("ParamSetting"):
        for name in tag.text.split():
            if name.startswith("gamma_"):
                raise tag.error(f"pyhf cannot set {name}. Remove it, or leave conventions out.")
            own = settings.setdefault("lumi" if name == "Lumi" else name.removeprefix("alpha_"), {})
            own |= _fixed(tag) | ({"inits": [tag.number("Val")]} if tag.word("Val", "") else {})
    config = {"poi": xml.pois[0], "parameters": [{"name": k} | v for k, v in settings.items()]}
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": xml.measurement.word("Name"), "config": config}],
    }


def _sample(xml: Configuration, channel: Element, tag: Element, settings: dict[str, Json]) -> Json:
    nominal = xml.histogram(channel, tag)

    def modifiers() -> Iterator[tuple[str, str, Any]]:
        if tag.flag("NormalizeByTheory"):
            yield "lumi", "lumi", None
        if (errors := xml.stat_errors(channel, tag, nominal)) is not None:
            yield f"staterror_{channel.word('Name')}", "staterror", errors.tolist()
        for m in tag.children:
            if m.tag == "OverallSys":
                yield m.word("Name"), "normsys", {"lo": m.number("Low"), "hi": m.number("High")}
            elif m.tag == "HistoSys":
                low, high = (xml.histogram(channel, tag, m, side=s).values for s in ("Low", "High"))
                data = {"lo_data": low.tolist(), "hi_data": high.tolist()}
                yield m.word("Name"), "histosys", data
            elif m.tag == "ShapeSys":
                errors = xml.relative_errors(channel, tag, m) * abs(nominal.values)
                yield m.word("Name"), "shapesys", errors.tolist()
            elif m.tag == "ShapeFactor":
                yield m.word("Name"), "shapefactor", None
            elif m.tag == "NormFactor":
                own = {"inits": [m.number("Val")], "bounds": [[m.number("Low"), m.number("High")]]}
                if settings.setdefault(m.word("Name"), own | _fixed(m)) != own | _fixed(m):
                    raise m.error("It has other settings elsewhere. Make them the same.")
                yield m.word("Name"), "normfactor", None

    return {
        "name": tag.word("Name"),
        "data": nominal.values.tolist(),
        "modifiers": [dict(zip(("name", "type", "data"), m, strict=True)) for m in modifiers()],
    }


def _fixed(tag: Element) -> Json:
    return {"fixed": tag.flag("Const")} if tag.word("Const", "") else {}
