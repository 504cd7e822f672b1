// The charts of a subject's latency: its stages and its distribution.

const stageTints = new Map();

/** A stage keeps its colour all over the page. Flows and QPs share their stages, and each other kind has its own. */
function tintOfStage(subject, stage) {
    const kind = subject.key.split(".")[0].replace("programs", "flows");
    const known = stageTints.get(kind) ?? stageTints.set(kind, []).get(kind);
    return known.includes(stage) ? known.indexOf(stage) : known.push(stage) - 1;
}

/** The stages of all runs. One that only some have goes after the stage that it follows there. */
function stagesOf(runs, subject) {
    const stages = [];
    for (const run of runs) {
        let next = 0;
        for (const stage of namesIn([run], `${subject.key}.stages.`, ".ns")) {
            if (!stages.includes(stage)) {
                stages.splice(next, 0, stage);
            }
            next = stages.indexOf(stage) + 1;
        }
    }
    return stages;
}

/** A bar for each run, or for a lone run its service and waiting too. Returns the card, if there are stages. */
function addStages(parent, runs, subject, caption = "", options = {}) {
    const prefix = `${subject.key}.stages.`;
    const stages = stagesOf(runs, subject);
    if (stages.length === 0) {
        return null;
    }
    const rows = runs.length > 1 || caption !== "" ? runs.map(run => [run.label, run, "ns"])
        : [["all", runs[0], "ns"], ["service", runs[0], "service_ns"], ["waiting", runs[0], "wait_ns"]]
            .filter(([, run, part]) => run.fields.has(`${prefix}${stages[0]}.${part}`));
    const datasets = stages.map(stage => ({
        label: stage, tint: tintOfStage(subject, stage),
        data: rows.map(([, run, part]) => valueOf(run, `${prefix}${stage}.${part}`, 1e-3))}));
    return addBars(parent, "Mean latency by stage" + caption, rows.map(row => row[0]), datasets, scale("µs"), true, options);
}

/** Rows that start with the name of a stage, which gets the colour that it has in the chart. */
function addStageTable(parent, subject, headings, rows) {
    addTable(parent, headings, rows.map(([stage, ...rest]) => [cell => {
        addSwatch(cell, {backgroundColor: colour(tintOfStage(subject, stage))}, false);
        cell.append(stage);
        cell.classList.add("stage");
    }, ...rest]));
}

const timeKinds = {latency_ns: "latency", delivery_ns: "delivery", round_trip_ns: "round trip", post_delay_ns: "due to posted",
                   completion_ns: "completion"};
const percentiles = [[0, "min"], [50, "p50"], [90, "p90"], [99, "p99"], [99.9, "p999"], [100, "max"]];

/**
 * The axis gives each further nine the same width, so that the tail shows. Without a finer curve, a run has points at the
 * percentiles that its results store, and its line has a gap at one that they lack.
 */
function addDistribution(parent, runs, subject, kinds = Object.keys(timeKinds)) {
    const place = percent => percent >= 100 ? 4 : percent < 50 ? place(50) - (50 - percent) / 80 : -Math.log10(1 - percent / 100);
    const lines = kinds.filter(kind => kind !== "delivery_ns" || hasDelivery(runs, subject)).map(kind => [kind, `${subject.key}.${kind}`])
        .flatMap(([kind, key]) => runs.filter(run => run.fields.has(`${key}.max`)).map(run => ({kind, key, run})));
    if (lines.length === 0) {
        return null;
    }
    const isMixed = lines.some(line => line.kind !== "latency_ns");
    const datasets = lines.map(({kind, key, run}) => ({
        label: `${run.label} ${isMixed ? timeKinds[kind] : ""}`.trim(), showLine: true, pointRadius: run.curves?.[key] ? 0 : 4, clip: 14,
        data: (run.curves?.[key] ?? percentiles.map(([percent, name]) => [percent, valueOf(run, `${key}.${name}`)]))
            .map(([percent, ns]) => ({x: place(percent), y: ns === null ? null : ns / 1e3, percent}))}))
        .map((set, index) => set.pointRadius === 0 ? layered(set, index) : set);
    const longest = Math.max(...datasets.map(set => set.data.at(-1).y));
    uncoverPoints(datasets, (a, b) => Math.abs(a.y - b.y) <= 0.01 * longest);
    const x = scale("percentile", {
        min: place(0), max: 4, afterBuildTicks: axis => axis.ticks = percentiles.map(([percent]) => ({value: place(percent)})),
        ticks: {autoSkip: false, callback: (_, index) => percentiles[index][1].replace("999", "99.9")}});
    const tooltip = {callbacks: {label: ({dataset, raw}) => `${dataset.label} ${shown(raw.y)} µs at ${raw.percent}%`}};
    const card = addChart(parent, "Latency distribution", "scatter", undefined, datasets,
                          {scales: {x, y: scale("µs", {beginAtZero: true})}, plugins: {tooltip},
                           interaction: {mode: "nearest", intersect: false}});
    const lacking = new Set(lines.filter(({key, run}) => !run.fields.has(`${key}.p90`)).map(line => line.run.label));
    if (lacking.size > 0) {
        add(card, "p.note", `No p90 is stored for ${[...lacking].join(", ") || "this run"}.`);
    }
    return card;
}
