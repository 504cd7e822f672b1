// The chart of a subject's slowdown over the size of its flows.

/** The groups of a run that have flows, each at the mean size of those. */
function sizesOf(run, subject) {
    const prefix = `${subject.key}.by_size.`;
    return namesIn([run], prefix, ".slowdown.max").map(name => {
        const field = key => valueOf(run, `${prefix}${name}.${key}`);
        return {name, field, size: Math.max(1, field("bytes") / field("flows"))};
    }).sort((a, b) => a.size - b.size);
}

/** A line for each run and each of `statistics`. Returns the card, if any run has results by size. */
function addSlowdown(parent, runs, subject, statistics = ["p50", "p99"], caption = "") {
    const datasets = runs.flatMap(run => statistics.map(statistic => ({
        label: `${run.label} ${statistics.length > 1 || run.label === "" ? statistic : ""}`.trim(), showLine: true, pointRadius: 4, clip: 14,
        data: sizesOf(run, subject).map(({name, field, size}) => ({x: size, y: field(`slowdown.${statistic}`), name, flows: field("flows")}))})))
        .filter(set => set.data.length > 0);
    if (datasets.length === 0) {
        return null;
    }
    uncoverPoints(datasets, (a, b) => b !== undefined && a.x === b.x && Math.abs(a.y - b.y) <= 0.01 * a.y);
    const points = datasets.flatMap(set => set.data);
    const decades = [Math.floor, Math.ceil].map((round, end) => round(Math.log10([Math.min, Math.max][end](...points.map(point => point.x)))));
    const [first, last] = [decades[0], Math.max(decades[1], decades[0] + 1)];
    const x = scale("mean size of the flows in a group", {
        type: "logarithmic", min: 10 ** first, max: 10 ** last,
        afterBuildTicks: axis => axis.ticks = Array.from({length: last - first + 1}, (_, index) => ({value: 10 ** (first + index)})),
        ticks: {callback: (_, index) => `${10 ** ((first + index) % 3)} ${["B", "kB", "MB", "GB", "TB"][Math.floor((first + index) / 3)]}`}});
    const most = Math.max(...points.map(point => point.y));
    const rungs = Array.from({length: 30}, (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3));
    const max = rungs.find(value => value >= most);
    const y = most <= 20 ? scale("slowdown", {suggestedMin: 1, suggestedMax: 1.5}) : scale("slowdown, logarithmic", {
        type: "logarithmic", min: Math.min(1, ...points.map(point => point.y)), max, ticks: {callback: value => shown(value)},
        afterBuildTicks: axis => axis.ticks = rungs.filter(value => value <= max).map(value => ({value}))});
    const tooltip = {callbacks: {label: ({dataset, raw}) =>
        `${dataset.label} ${shown(raw.y)}: ${raw.flows} flows${raw.name === "larger" ? ", the largest" : ` of up to ${raw.name}`}`}};
    return addChart(parent, "Slowdown by size" + caption, "scatter", undefined, datasets,
                    {scales: {x, y}, plugins: {tooltip}, interaction: {mode: "nearest", intersect: false}});
}
