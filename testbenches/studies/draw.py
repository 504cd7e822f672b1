"""Writes docs/images: a chart for each study, and the README's picture of a report."""

import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]
from studies import ROOT, WEB_SEARCH, Row, commands, sweep

IMAGES = ROOT / "docs/images"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"]


@dataclass
class Panel:
    """`y` over `x`, with a line for each combination of the keys in `lines`, from the rows that match `where`."""
    x: str
    y: str
    unit: str
    lines: list[str]
    factor: float = 1
    where: Row = field(default_factory=dict)
    bars: bool = False


DOORBELLS = ["driver.blueflame", "flow.small.post_list"]
ETHERNET = "hosts.host0.ethernet."
LATENCIES = ("200ns", "1us")
CHARTS = {
    "doorbells": [Panel("flow.small.offered", "flows.small.latency_ns.p50", "median latency, µs", DOORBELLS, 1e-3),
                  Panel("flow.small.offered", "flows.small.rate_mpps", "million messages/s", DOORBELLS)],
    "inline": [Panel("flow.small.size", "flows.small.latency_ns.p50", "median latency, µs", ["flow.small.inline"], 1e-3,
                     {"flow.small.depth": "1"}),
               Panel("flow.small.size", "flows.small.rate_mpps", "million messages/s", ["flow.small.inline"],
                     where={"flow.small.depth": "128"})],
    "ordering": [Panel("memory.kind", "flows.bulk.goodput_gbps", "goodput, Gb/s", ["flow.bulk.relaxed_ordering"],
                       where={"flow.bulk.op": op}, bars=True) for op in ("write", "read")],
    "rss": [Panel("eth.queues", ETHERNET + "rate_mpps", "million frames/s", ["generator.load.flows"])],
    "coalescing": [Panel("nic.coalescing_count", ETHERNET + key, unit, ["nic.coalescing_timeout"], factor)
                   for key, unit, factor in [("cpu_cycles_per_frame", "CPU cycles a frame", 1.0),
                                             ("latency_ns.mean", "mean latency, µs", 1e-3)]],
    "pacing": [Panel("flow.paced.max_burst", "switches.switch0.counters.queue_peak_bytes", "peak of the queue, kB",
                     ["hosts"], 1e-3)],
    "qp_cache": [Panel("flow.spread.qps", "flows.spread.rate_mpps", "million messages/s",
                       ["nic.qp_cache_entries", "pcie.generation"])],
    "pcie": [Panel("pcie.lanes", "flows.bulk.goodput_gbps", "goodput, Gb/s", ["pcie.generation"],
                   where={"link.rate": rate}, bars=True) for rate in ("100G", "200G", "400G")],
    "ddio": [Panel("eth.ring", key, unit, ["memory.ddio_size"], factor)
             for key, unit, factor in [(ETHERNET + "cpu_cycles_per_frame", "CPU cycles a frame", 1.0),
                                       ("hosts.host0.counters.ddio_evictions", "thousand lines evicted", 1e-3)]],
    "iommu": [Panel("flow.spread.region", "flows.spread.rate_mpps", "million messages/s", ["flow.spread.page_size"])],
    "far_socket": [Panel("flow.reads.size", "flows.reads.latency_ns.p50", "median latency, µs", ["memory.far_socket"],
                         1e-3, {"flow.reads.depth": "1"}),
                   Panel("flow.reads.size", "flows.reads.goodput_gbps", "goodput, Gb/s", ["memory.far_socket"],
                         where={"flow.reads.depth": "16"})],
    "other_load": [Panel("host.host1.memory.other_load", "flows.bulk.goodput_gbps", "goodput, Gb/s",
                         ["host.host1.memory.ddio_size"])],
    "reads_800g": [Panel("pcie.tags", "flows.bulk.goodput_gbps", "goodput, Gb/s", ["nic.send_buffer"],
                         where={"pcie.latency": latency}, bars=True) for latency in LATENCIES],
    "credits_800g": [Panel("pcie.posted_data_credits", "flows.bulk.goodput_gbps", "goodput, Gb/s",
                           ["pcie.posted_header_credits"], where={"pcie.latency": latency}, bars=True)
                     for latency in LATENCIES],
    "caches_800g": [Panel("nic.cache_fetches", "flows.spread.goodput_gbps", "goodput, Gb/s", ["nic.qp_cache_entries"],
                          where={"pcie.latency": latency}, bars=True) for latency in LATENCIES],
    "loss": [Panel("link.loss", "flows.bulk.goodput_gbps", "goodput, Gb/s", ["nic.recovery"])],
    "irn": [Panel("nic.recovery", "traffic.t.slowdown.mean", "mean slowdown", ["link.pfc"], bars=True)],
    "web_search": [Panel("flows of up to", statistic, statistic + " slowdown", ["nic.congestion_control"])
                   for statistic in ("mean", "p99")],
    "all_reduce": [Panel("nic.multipath", "collectives.sum.bus_gbps", "bus bandwidth, Gb/s", ["fault.cut.start"],
                         bars=True)],
    "context": [Panel("flow.spread.qps", "flows.spread.goodput_gbps", "goodput, Gb/s", ["nic.recovery"])],
}


def by_size(rows: list[Row]) -> list[Row]:
    """A row for each point and size of flow."""
    return [{**row, "flows of up to": size,
             **{statistic: row[f"traffic.t.by_size.{size}.slowdown.{statistic}"] for statistic in ("mean", "p99")}}
            for row in rows for size in ("16KiB", "64KiB", "256KiB", "1MiB", "4MiB", "16MiB")]


def label_of(row: Row, keys: list[str]) -> str:
    return ", ".join(f"{key.split('.')[-1]}={row[key]}" for key in keys)


def plot(axes: Any, panel: Panel, rows: list[Row]) -> None:
    rows = [row for row in rows if panel.where.items() <= row.items()]
    ticks = list(dict.fromkeys(row[panel.x] for row in rows))
    labels = list(dict.fromkeys(label_of(row, panel.lines) for row in rows))
    for index, label in enumerate(labels):
        values = [float(row[panel.y]) * panel.factor for row in rows if label_of(row, panel.lines) == label]
        if panel.bars:
            width = 0.8 / len(labels)
            places = [tick + (index + 0.5) * width - 0.4 for tick in range(len(ticks))]
            axes.bar(places, values, width, label=label, color=COLOURS[index])
        else:  # lines often coincide, so each has its own mark
            axes.plot(values, label=label, color=COLOURS[index], marker="os^xd"[index], fillstyle="none",
                      linestyle="-" if index % 2 == 0 else "--")
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set(xlabel=panel.x, ylabel=panel.unit, title=label_of(panel.where, list(panel.where)))


def draw(name: str, rows: list[Row]) -> None:
    panels = CHARTS[name]
    figure = Figure(figsize=(9 if len(panels) > 1 else 6.4, 3.2))
    grid = figure.subplots(1, len(panels), sharey=panels[0].bars, squeeze=False)[0]
    for axes, panel in zip(grid, panels):
        plot(axes, panel, rows)
    for axes in grid:
        axes.set_ylim(bottom=0)
    handles, labels = grid[0].get_legend_handles_labels()
    figure.tight_layout()
    figure.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0.02), frameon=False,
                  ncol=2 if len(labels) == 4 else 3)
    figure.savefig(IMAGES / f"{name}.svg", bbox_inches="tight", metadata={"Date": None})


def photograph(report: Path) -> None:
    subprocess.run(["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                    "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
                    *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={report.parent / 'browser'}",
                    "--window-size=1200,1082", f"--screenshot={IMAGES / 'report.png'}", report.as_uri()],
                   check=True, capture_output=True)


def main() -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rnicsim", "font.size": 9, "axes.titlesize": 9,
                                "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True,
                                "axes.grid": True, "axes.grid.axis": "y", "grid.color": "#e4e7ec"})
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in commands():
            if name != "web_search":
                draw(name, sweep(name, Path(folder) / name))
            elif WEB_SEARCH.exists():
                draw(name, by_size(sweep(name, Path(folder) / name)))
        photograph(Path(folder) / "qp_cache/report.html")


if __name__ == "__main__":
    main()
