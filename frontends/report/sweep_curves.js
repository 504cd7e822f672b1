// A figure of a sweep over the key along the axis.

const mostLinesDrawn = 64;

/** The ways to space the values along the axis, the best first. Values that would crowd at one end get a logarithm. */
function spacingsOf(view) {
    const amounts = view.order.map(index => view.axes[view.x].amounts?.[index]);
    if (amounts[0] === undefined || amounts.length < 2) {
        return ["evenly"];
    }
    const isCrowded = amounts[1] - amounts[0] < (amounts.at(-1) - amounts[0]) / 40 && amounts.at(-1) > 100 * amounts[0];
    const byValue = amounts[0] <= 0 ? ["by value"] : isCrowded ? ["by logarithm", "by value"] : ["by value", "by logarithm"];
    return [...byValue, "evenly"];
}

/** The places of the values, and their scale. Its ticks are the values as typed, as many as have room. */
function bottomAxis(view) {
    const {key, values, amounts} = view.axes[view.x];
    const spacing = spacingsOf(view)[chosen("spacing", spacingsOf(view))];
    const names = view.order.map(index => values[index]);
    if (spacing === "evenly") {
        const callback = function (index) { return wrapped(names[index], Math.max(10, Math.floor(this.chart.width / names.length / 9))); };
        return [names, scale(key, {ticks: {autoSkip: names.length > 16, callback}})];
    }
    const places = view.order.map(index => amounts[index]);
    const stretch = spacing === "by value" ? Number : Math.log;
    const afterBuildTicks = axis => {
        const pixelsEach = (axis.chart.width - 90) / (stretch(places.at(-1)) - stretch(places[0]));
        const isClear = (a, b) => (stretch(places[b]) - stretch(places[a])) * pixelsEach >= letterWidth * (names[a].length + names[b].length) / 2 + 4;
        const kept = [0];
        for (let index = 1; index < places.length - 1; ++index) {
            if (isClear(kept.at(-1), index) && isClear(index, places.length - 1)) {
                kept.push(index);
            }
        }
        axis.ticks = [...kept, places.length - 1].map(index => ({value: places[index]}));
    };
    return [places, scale(spacing === "by value" ? key : `${key}, logarithmic`, {
        type: spacing === "by value" ? "linear" : "logarithmic", min: places[0], max: places.at(-1), afterBuildTicks,
        ticks: {autoSkip: false, maxRotation: 0, callback: value => names[places.indexOf(value)]}})];
}

/** The mean of one line, with a mark where seeds are missing or have failed, and the edges of a band for their range. */
function datasetsOfLine(view, line, tint, key, factor) {
    const having = line.groups.map(points => points.filter(point => point.fields.has(key)));
    const curve = pick => having.map(points => points.length > 0 ? pick(points.map(point => valueOf(point, key, factor))) : null);
    const marks = line.groups.map((points, index) => caveatOf(points, having[index]));
    const mean = {label: line.label, lineLabel: line.label, tint, data: curve(meanOf), marks, groups: line.groups, clip: 14, pointRadius: 4,
                  pointBackgroundColor: marks.map(mark => mark === "" ? colour(tint) : "#fff")};
    const edge = pick => ({label: "", data: curve(all => all.reduce((a, b) => pick(a, b))), pointRadius: 0, pointHoverRadius: 0,
                           borderWidth: 0, backgroundColor: Chart.helpers.color(colour(tint)).alpha(0.18).rgbString()});
    return view.hasMeans ? [mean, edge(Math.min), {...edge(Math.max), fill: "-1"}] : [mean];
}

/** The edges of a band lie under their line, and must not take the pointer from it. */
Chart.Interaction.modes.sweepPoint = (chart, event) => {
    const {x, y} = Chart.helpers.getRelativePosition(event, chart);
    const distance = ({element}) => Math.hypot(element.x - x, element.y - y);
    return chart.getSortedVisibleDatasetMetas().filter(meta => chart.data.datasets[meta.index].groups)
        .flatMap(meta => meta.data.map((element, index) => ({element, datasetIndex: meta.index, index})))
        .filter(item => !item.element.skip && distance(item) < 16).sort((a, b) => distance(a) - distance(b)).slice(0, 1);
};

/** `figure` has a title, a key, a unit and a factor. With `sentKey`, a thin line beside each shows what was sent. */
function addCurve(parent, view, {title, key, unit, factor = 1, sentKey}, open) {
    const lines = view.lines.slice(0, mostLinesDrawn);
    const datasets = lines.flatMap((line, tint) => {
        const own = datasetsOfLine(view, line, tint, key, factor);
        if (!sentKey) {
            return own;
        }
        own[0].label = `${line.label} arrived`.trim();
        return [...own, {...datasetsOfLine(view, line, tint, sentKey, factor)[0], label: `${line.label} sent`.trim(), marks: [],
                         borderWidth: 1, borderDash: [3, 4], pointRadius: 0}];
    });
    const all = datasets.flatMap(set => set.data).filter(value => value !== null);
    if (all.length === 0) {
        return;
    }
    const [least, most] = [Math.min, Math.max].map(pick => all.reduce((a, b) => pick(a, b)));
    const isLogarithmic = least > 0 && most > 100 * least;
    uncoverPoints(datasets, (a, b) => Math.abs(a - b) <= (isLogarithmic ? 0.05 * a : 0.01 * most));
    const y = isLogarithmic ? scale(`${unit}${unit && ", "}logarithmic`, {type: "logarithmic", ticks: {maxTicksLimit: 8}})
        : scale(unit, {beginAtZero: true});
    const [places, x] = bottomAxis(view);
    const settingAt = index => `${view.axes[view.x].key}=${view.axes[view.x].values[view.order[index]]}`;
    const callbacks = {title: ([item]) => settingAt(item.dataIndex), footer: () => "Click to open this point",
                       label: ({dataset, dataIndex, raw}) => `${dataset.label} ${shown(raw)} ${unit} ${dataset.marks[dataIndex] ?? ""}`};
    const card = addChart(parent, title, "line", places, datasets, {
        scales: {x, y}, layout: {padding: {top: 10, right: 10}}, interaction: {mode: "sweepPoint"}, plugins: {tooltip: {callbacks}},
        onClick: (_, [item]) => item && open(datasets[item.datasetIndex].groups[item.index])});
    const caveats = datasets.flatMap(set => (set.marks ?? [])
        .flatMap((mark, index) => mark === "" ? [] : `${mark} at ${`${settingAt(index)} ${set.lineLabel}`.trim()}`));
    if (caveats.length > 0) {
        add(card, "p.bad", caveats.slice(0, 4).join("; ") + (caveats.length > 4 ? `; and ${caveats.length - 4} more` : ""));
    }
}

function addCurvesOf(parent, view, subject, open) {
    const drops = hasDrops(view.shownPoints, subject);
    const curve = (title, field, unit, factor, sent) => {
        const sentKey = drops && sent && subject.key.startsWith("flows.") ? `${subject.key}.${sent}` : undefined;
        addCurve(parent, view, {title, key: `${subject.key}.${field}`, unit, factor, sentKey}, open);
    };
    curve("Goodput", "goodput_gbps", "Gb/s", 1, "sent_gbps");
    curve("Rate", "rate_mpps", "million a second", 1, "sent_mpps");
    if (subject.key.startsWith("programs.")) {
        curve("Sent", "sent_gbps", "Gb/s");
    }
    if (drops) {
        curve("Dropped", "dropped", "that never arrived");
    }
    ownFigures.forEach(({title, field, unit}) => curve(title, field, unit));
    for (const kind of ["latency_ns", "round_trip_ns", ...hasDelivery(view.shownPoints, subject) ? ["delivery_ns"] : []]) {
        const name = timeKinds[kind];
        curve(`Median ${name}`, `${kind}.p50`, "µs", 1e-3);
        curve(`${name[0].toUpperCase()}${name.slice(1)}, 99th percentile`, `${kind}.p99`, "µs", 1e-3);
    }
    curve("Sender's CPU", "cpu_cycles_per_message", "cycles a message");
    curve("CPU", "cpu_cycles_per_frame", "cycles a frame");
}
