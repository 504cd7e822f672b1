// The page of a sweep: curves over one varied key, with a line for each combination of the others.

const mostPointsSideBySide = 36;
const mostDistributions = 12;

/** The values of a figure over many points. */
function rangeOf(values) {
    const known = values.filter(value => value !== null && value !== "");
    const numbers = known.filter(value => typeof value === "number").sort((a, b) => a - b);
    if (numbers.length > 0) {
        return [...new Set([numbers[0], numbers.at(-1)].map(shown))].join(" – ");
    }
    const names = [...new Set(known)];
    return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}

function addSweepControls(parent, view, changed) {
    const controls = add(parent, "div.controls");
    addChoice(controls, "axis", "Along the axis:", view.axes.map(axis => axis.key), changed, view.x);
    if (spacingsOf(view).length > 1) {
        addChoice(controls, "spacing", "Spaced:", spacingsOf(view), changed);
    }
    view.axes.forEach(({key, values}, axis) => {
        if (axis !== view.x) {
            addChoice(controls, `hold ${key}`, `${key}:`, view.optionsOf(axis), changed, values.indexOf(view.held[axis]) + 1);
        }
    });
    const held = view.axes.flatMap(({key}, axis) => view.held[axis] === null ? [] : `${key}=${view.held[axis]}`);
    if (held.length > 0) {
        add(parent, "p.note", `The charts show the ${view.shownPoints.length} of ${view.points.length} points with ${held.join(", ")}.`);
    }
    if (view.lines.length > mostLinesDrawn) {
        add(parent, "p.bad", `They have the first ${mostLinesDrawn} of ${view.lines.length} lines: hold a key at one value.`);
    }
}

function addOwnCurve(parent, view, open) {
    const options = ["nothing", ...view.numbers];
    addSearchedChoice(add(parent, "div.controls"), "plot", "Also plot:", options, () => update());
    const update = addPart(parent, place => {
        const index = chosen("plot", options);
        if (index > 0) {
            addCurve(place, view, {title: options[index], key: options[index], unit: ""}, open);
        }
        if (index > 0 && !place.hasChildNodes()) {
            add(place, "p.note", "None of the points that are shown has that figure.");
        }
    });
}

/** Stages and distributions of all points that the curves show, while those are few. */
function addSideBySide(parent, view, subject, open) {
    const runs = view.runs(`${subject.key}.latency_ns.max`);
    const keys = [...view.lineAxes, view.x].map(axis => view.axes[axis].key).join(" / ");
    const stages = addStages(parent, runs, subject, `, for each ${keys}`, {onClick: (_, [item]) => item && open(runs[item.index].points)});
    const distribution = runs.length <= mostDistributions ? addDistribution(parent, runs, subject, ["latency_ns"]) : null;
    const slowed = view.runs(`${subject.key}.slowdown.max`);
    const slowdowns = slowed.length > mostDistributions ? [] : [["p50", "median"], ["p99", "99th percentile"]]
        .map(([statistic, name]) => addSlowdown(parent, slowed, subject, [statistic], `, ${name}, for each ${keys}`));
    if (view.hasMeans) {
        [stages, distribution, ...slowdowns].filter(Boolean).forEach(card => add(card, "p.note", "Each figure is a mean over the seeds."));
    }
    if (stages && !distribution) {
        add(stages, "p.note", `Distributions show for up to ${mostDistributions} points. Click a bar for that of its point.`);
    }
}

function addSweepResources(parent, view, open) {
    const heading = add(parent, "h2", "Resources");
    const grid = add(parent, "div.grid");
    const switches = byPeak(view.shownPoints, view.numbers.filter(key => /^switches\..*\.queue_peak_bytes$/.test(key)));
    const deepest = twoOfAKind(switches);
    for (const key of deepest) {
        addCurve(grid, view, {title: `Peak of the queues in ${key.split(".")[1]}`, key, unit: "KiB", factor: 1 / 1024}, open);
    }
    if (deepest.length < switches.length) {
        add(parent, "p.note", `${deepest.length} of ${switches.length} switches: those with the deepest queues. "Also plot" has all.`);
    }
    if (view.groupCount <= mostPointsSideBySide) {
        const runs = view.runs();
        addUtilisation(grid, runs);
        if (view.hasMeans) {
            add(parent, "p.note", "Utilisation is a mean over the seeds. Open a point for the depths of its queues over time.");
        } else {
            addQueues(grid, runs.map(run => ({label: run.label, queues: run.points[0].queues})));
        }
    }
    heading.hidden = grid.children.length === 0;
}

function drawCurves(place, view, changed, open) {
    const few = view.groupCount <= mostPointsSideBySide;
    addSubjects(place, "", view.points, (section, subject) => {
        const grid = add(section, "div.grid");
        addCurvesOf(grid, view, subject, open);
        if (few) {
            addSideBySide(grid, view, subject, open);
        }
    }, {join: rangeOf, between() {
        addSweepControls(place, view, changed);
        addOwnCurve(place, view, open);
    }});
    addSweepResources(place, view, open);
    if (!few) {
        add(place, "p.note", `Stages and utilisation show side by side for up to ${mostPointsSideBySide} points. ` +
                             "Hold a key at one value, or click a point for its own.");
    }
}

/** The terminal's table, with a button that opens each point. */
function addPointList(parent, view, {rows: [headings, ...rows], rows_per_point: each}, open) {
    const listed = rows.length / each;
    const title = listed < view.points.length ? `The first ${listed} points; sweep.csv has all` : "Points";
    addTable(addFold(parent, "points", title, true), [...headings, ""], rows.map((row, index) =>
        [...row, cell => addButton(cell, "open", () => open([view.points[Math.floor(index / each)]]))]));
}

pages.sweep = (main, data) => {
    const view = new SweepView(data);
    addTitle(main, `Sweep of ${data.scenario}`);
    add(main, "p.note", `Over ${data.axes.map(axis => axis.key).join(", ")}; ${data.summary.counts}`);
    addBadNews(main, [{label: "", summary: {...data.summary, notes: [...data.summary.notes, data.uncharted].filter(Boolean)}}]);
    const troubled = view.points.filter(point => point.status !== "ok" || point.losses?.length > 0);
    if (troubled.length > 0) {
        addLongTable(addFold(main, "trouble", `All that went wrong, at ${troubled.length} of ${view.points.length} points`), "trouble",
                     ["point", "status", "message"], troubled.map(point => [
                         data.axes.map(({key}, axis) => `${key}=${point.values[axis]}`).join(" "), point.status,
                         [point.message, ...point.losses ?? []].filter(Boolean).join("\n")]));
    }
    const changed = () => {
        view.readChoices();
        update();
    };
    const update = addPart(main, place => drawCurves(place, view, changed, points => open(points)));
    const open = addPointFold(main, view);
    addPointList(main, view, data.headlines, open);
};
