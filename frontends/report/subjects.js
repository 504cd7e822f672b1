// What pages show of subjects: workloads, programs, their QPs and Ethernet drivers, which have a rate and a latency.
// A run has a `label` and a Map of `fields` by dotted key. It may have a `summary`, finer `curves`, and `queues`.

/** For each kind of subject: a pattern for the key of its count, its title, and whether it is only a source of frames. */
const subjectKinds = [];
/** The `field`, `title` and `unit` of each figure that is particular to a kind of workload. */
const ownFigures = [];

/** Takes the kinds of workload as the page's data lists them, before anything is drawn. */
function learnKinds(kinds) {
    const withRole = wanted => kinds.filter(kind => kind.role === wanted).map(({results, count, title, role}) =>
        [new RegExp(`^(${results}\\.([^.]*))\\.${count}$`, "s"), `${title} $2`, role === "feed"]);
    subjectKinds.push(...withRole("main"), [/^(programs\.([^.]*))\.messages$/s, "Program $2"],
                      [/^(programs\.([^.]*)\.qps\.(\d+))\.messages$/s, "Program $2, QP $3"], ...withRole("other"),
                      [/^(hosts\.([^.]*)\.ethernet)\.frames$/s, "Ethernet driver of $2"], ...withRole("feed"));
    ownFigures.push(...kinds.flatMap(kind => kind.figures));
}

/** `count` is the key of a subject's messages. A source of frames has nothing else to show. */
const subjectsOf = keys => subjectKinds.flatMap(([pattern, title, isSource]) => keys.filter(key => pattern.test(key))
    .map(count => ({key: count.replace(pattern, "$1"), title: count.replace(pattern, title), count, isSource})));

const keysOf = runs => [...new Set(runs.flatMap(run => [...run.fields.keys()]))];

/** A program's only QP would repeat the program, unless some run has no totals for that. */
function withoutLoneQps(runs, subjects) {
    const programOf = subject => subject.key.match(/^(programs\.[^.]*)\.qps\./s)?.[1];
    const counts = new Map();
    subjects.map(programOf).forEach(program => counts.set(program, (counts.get(program) ?? 0) + 1));
    return subjects.filter(subject => !programOf(subject) || counts.get(programOf(subject)) > 1 ||
        runs.some(({fields}) => fields.has(subject.count) && !fields.has(`${programOf(subject)}.messages`)));
}

/** What the keys have between `prefix` and `suffix`. */
function namesIn(runs, prefix, suffix = "") {
    return keysOf(runs).filter(key => key.startsWith(prefix) && key.endsWith(suffix))
        .map(key => key.slice(prefix.length, key.length - suffix.length));
}

function valueOf(run, key, factor = 1) {
    const value = run.fields.get(key) ?? null;
    return typeof value === "number" ? value * factor : value;
}

/**
 * Takes pairs of a key and a value. A flow that lost messages and has no `sent_gbps` gave what it sent as goodput. So does
 * a program that has `sent_gbps`.
 */
function fieldsFrom(pairs) {
    const fields = new Map(pairs);
    for (const [key, dropped] of pairs.filter(pair => /^flows\.[^.]*\.dropped$/s.test(pair[0]))) {
        const flow = key.slice(0, -"dropped".length);
        for (const [sent, arrived] of [["sent_gbps", "goodput_gbps"], ["sent_mpps", "rate_mpps"]]) {
            if (!fields.has(flow + sent)) {
                fields.set(flow + sent, fields.get(flow + arrived));
                if (dropped > 0) {
                    fields.delete(flow + arrived);
                }
            }
        }
    }
    for (const [key] of pairs.filter(pair => /^programs\..*\.sent_gbps$/s.test(pair[0]))) {
        ["goodput_gbps", "rate_mpps"].forEach(field => fields.delete(key.slice(0, -"sent_gbps".length) + field));
    }
    return fields;
}

const hasDrops = (runs, subject) => runs.some(run => run.fields.get(`${subject.key}.dropped`) > 0);
/** The delivery of a READ or an atomic is its latency. */
const hasDelivery = (runs, {key}) => runs.some(({fields}) => fields.get(`${key}.delivery_ns.mean`) !== fields.get(`${key}.latency_ns.mean`));

/** The field, caption and factor of each headline figure. Some show only `when` they have something to say. */
const headlines = () => [
    {field: "dropped", caption: "never arrived", when: hasDrops},
    {field: "goodput_gbps", caption: "goodput, Gb/s"},
    {field: "sent_gbps", caption: "sent, Gb/s"},
    {field: "rate_mpps", caption: "million a second"},
    {field: "sent_mpps", caption: "sent, million a second", onlyTile: true},
    ...ownFigures.map(({field, title, unit}) => ({field, caption: `${title.toLowerCase()} ${unit}`.trim()})),
    {field: "latency_ns.p50", caption: "median latency, µs", factor: 1e-3},
    {field: "latency_ns.p99", caption: "p99 latency, µs", factor: 1e-3},
    {field: "round_trip_ns.p50", caption: "median round trip, µs", factor: 1e-3, onlyTile: true},
    {field: "round_trip_ns.p99", caption: "p99 round trip, µs", factor: 1e-3},
    {field: "delivery_ns.p50", caption: "median delivery, µs", factor: 1e-3, when: hasDelivery, onlyTile: true},
    {field: "delivery_ns.p99", caption: "p99 delivery, µs", factor: 1e-3, when: hasDelivery},
    {field: "bottleneck", caption: "bottleneck"}];

/** The value in each run, or nothing if none has one. A QP's lone message has a latency, but is no rate. */
function headlineOf(runs, subject, {field, factor, when = () => true}) {
    const isLoneRate = run => /^programs\./.test(subject.key) && /gbps|mpps|bottleneck/.test(field) && run.fields.has(`${subject.key}.${field}`) &&
        run.fields.get(subject.count) === 1;
    const values = runs.map(run => isLoneRate(run) ? "one message" : valueOf(run, `${subject.key}.${field}`, factor));
    return values.some(value => value !== null && value !== "") && when(runs, subject) ? values : null;
}

const inTurn = values => values.map(shown).join(" → ");

/** One table of all subjects. `join` makes one text of a figure's values in the runs, and `open` shows a subject. */
function addOverview(parent, runs, subjects, open, join = inTurn) {
    const errors = new Map();
    for (const key of keysOf(runs)) {
        const subject = key.match(/^([^.]*\.[^.]*)\.status\.(?!IBV_WC_SUCCESS)|^(.*)\.failed$/s);
        if (subject) {
            errors.set(subject[1] ?? subject[2], [...errors.get(subject[1] ?? subject[2]) ?? [], key]);
        }
    }
    const failed = subject => {
        const counts = runs.map(run => (errors.get(subject.key) ?? []).reduce((sum, key) => sum + valueOf(run, key), 0));
        return counts.some(Boolean) ? counts : null;
    };
    const columns = [["messages", subject => runs.map(run => valueOf(run, subject.count))], ["failed", failed],
                     ...headlines().filter(each => !each.onlyTile).map(each => [each.caption, subject => headlineOf(runs, subject, each)])]
        .map(([caption, valuesOf]) => [caption, subjects.map(valuesOf)]).filter(([, cells]) => cells.some(Boolean));
    if (subjects.length === 0) {
        return;
    }
    const card = add(parent, "div.card.overview");
    addTable(card, ["", ...columns.map(column => column[0])], subjects.map((subject, row) => [
        subject.isSource ? subject.title : cell => addButton(cell, subject.title, () => open(subject)),
        ...columns.map(([, cells]) => cells[row] && join(cells[row]))]));
    if (subjects.length > 20) {
        add(card, "p.note", `${subjects.length} in all: the table scrolls.`);
    }
}

function addTiles(parent, runs, subject) {
    const tiles = add(parent, "div.tiles");
    for (const headline of headlines()) {
        const values = headlineOf(runs, subject, headline);
        if (values) {
            const tile = add(tiles, headline.field === "dropped" ? "div.tile.bad" : "div.tile");
            add(tile, "b", inTurn(values));
            add(tile, "span", headline.caption);
        }
    }
}

/**
 * The overview, then what `between` adds, then a heading for each subject, under which `draw` puts its charts. Beyond a
 * dozen, the reader chooses one. `scope` sets these choices apart from others on the page.
 */
function addSubjects(parent, scope, runs, draw, {between = () => {}, join} = {}) {
    const atOnce = 12;
    const all = withoutLoneQps(runs, subjectsOf(keysOf(runs)));
    const subjects = all.filter(subject => !subject.isSource);
    const others = subjects.slice(atOnce).map(subject => subject.title);
    const places = new Map();
    const addOne = (into, subject) => {
        const place = add(into, "section");
        places.set(subject, place);
        place.dataset.key = scope + subject.key;
        add(place, "h2", subject.title).tabIndex = -1;
        draw(place, subject);
    };
    let select = null;
    addOverview(parent, runs, all, subject => {
        if (others.includes(subject.title)) {
            select.value = subject.title;
            select.onchange();
        }
        places.get(subject).scrollIntoView();
        places.get(subject).firstChild.focus({preventScroll: true});
    }, join);
    between(parent);
    subjects.slice(0, atOnce).forEach(subject => addOne(parent, subject));
    if (others.length > 0) {
        select = addChoice(add(parent, "div.controls"), `${scope}subject`, `And ${others.length} more:`, others, () => update());
        const update = addPart(parent, place => addOne(place, subjects[atOnce + select.selectedIndex]));
    }
}
