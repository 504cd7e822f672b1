// One point of a sweep, with all its seeds or one of them, shown like a run.

function addStagesOfPoint(parent, run, subject) {
    const stages = stagesOf([run], subject);
    const figure = (stage, part) => valueOf(run, `${subject.key}.stages.${stage}.${part}`);
    const total = stages.reduce((sum, stage) => sum + figure(stage, "ns"), 0);
    if (stages.length > 0) {
        const parts = Object.entries({ns: "mean ns", service_ns: "service", wait_ns: "waiting"})
            .filter(([part]) => figure(stages[0], part) !== null);
        const card = add(parent, "div.card");
        add(card, "h3", "Stages");
        addStageTable(card, subject, ["stage", ...parts.map(part => part[1]), "share"], stages.map(stage => [
            stage, ...parts.map(([part]) => figure(stage, part).toFixed(1)), `${(100 * figure(stage, "ns") / total).toFixed(1)}%`]));
    }
}

function drawPoint(place, view, points) {
    const seed = view.axes.findIndex((_, axis) => view.isSeed(axis));
    const seeds = points.map(point => ({...point, label: points.length > 1 ? `seed ${point.values[seed]}` : ""}));
    addBadNews(place, seeds.map(point => ({
        label: point.label, summary: {...point, failures: point.status === "ok" ? [] : [`${point.status}: ${point.message}`]}})));
    const ended = points.filter(point => point.fields.size > 0);
    add(place, ended.length < points.length ? "p.bad" : "p.note",
        points.length > 1 ? `Means over ${ended.length} of ${points.length} seeds.` : `Its files are in ${points[0].folder}.`);
    if (ended.length === 0) {
        return;
    }
    const run = {...meanRun(points, ""), hosts: view.hosts};
    addSubjects(place, "point ", [run], (section, subject) => {
        const measured = points.filter(point => point.fields.has(`${subject.key}.latency_ns.max`)).length;
        if (measured < ended.length && points.length > 1) {
            add(section, "p.bad", `Its times are of ${measured} of ${points.length} seeds.`);
        }
        const grid = add(section, "div.grid");
        addStages(grid, [run], subject);
        addStagesOfPoint(grid, run, subject);
        addSlowdown(grid, [run], subject);
        addDistribution(grid, [run], subject);
    });
    add(place, "h2", "Resources");
    const grid = add(place, "div.grid");
    addUtilisation(grid, [run]);
    addQueues(grid, seeds);
    if (ended[0].queues === undefined) {
        add(place, "p.note", "In a sweep of this size, the depths of queues are only in each point's results.json.");
    }
    addHosts(place, "point ", [run]);
}

/** Returns the function that opens a group of points there. */
function addPointFold(parent, view) {
    const fold = addFold(parent, "point", "One point: its stages, resources and counters");
    fold.dataset.key = "point";
    const controls = add(fold, "div.controls");
    const allSeeds = "all seeds";
    const selects = view.axes.map(({key, values}, axis) =>
        addChoice(controls, `at ${key}`, `At ${key}:`, view.isSeed(axis) ? [allSeeds, ...values] : values, () => update()));
    const update = addPart(fold, place => fold.open && drawPoint(place, view, view.matching(
        selects.map((select, axis) => view.isSeed(axis) && select.selectedIndex === 0 ? null : select.value))));
    fold.addEventListener("toggle", () => fold.open && !fold.lastChild.hasChildNodes() && update());
    return points => {
        selects.forEach((select, axis) => {
            select.value = view.isSeed(axis) && points.length > 1 ? allSeeds : points[0].values[axis];
            remember(select.name, select.value);
        });
        remember("point", "open");
        fold.open = true;
        update();
        fold.scrollIntoView();
        fold.firstChild.focus({preventScroll: true});
    };
}
