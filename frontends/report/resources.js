// Utilisation, queues, and what each host did. A run's `hosts` are names, the one that matters most first.

/** Many hosts tend to show the same, and would crowd out all else. */
function twoOfAKind(names) {
    const counts = new Map();
    return names.filter(name => {
        const kind = name.replace(/(host|leaf|spine|edge|agg|^core|to_core)\d+/g, "$1");
        return counts.set(kind, (counts.get(kind) ?? 0) + 1).get(kind) <= 2;
    });
}

/** The keys that are above zero in some run, the one with the highest peak first. */
function byPeak(runs, keys) {
    return keys.map(key => [key, runs.reduce((peak, run) => Math.max(peak, run.fields.get(key) ?? 0), 0)])
        .filter(entry => entry[1] > 0).sort((a, b) => b[1] - a[1]).map(entry => entry[0]);
}

function addUtilisation(parent, runs) {
    const used = byPeak(runs, keysOf(runs).filter(key => /^((flows|programs)\.[^.]*\.)?utilisation\./s.test(key)));
    if (used.length === 0) {
        return;
    }
    const nameOf = key => key.replace(/^utilisation\.|^(flow|program)s(\.[^.]*\.)utilisation\./s, "$1$2");
    const share = scale("% of the measured time", {min: 0, max: 100});
    const top = twoOfAKind(used).slice(0, runs.length <= 2 ? 12 : 8);
    const card = runs.length <= 2
        ? addBars(parent, "Utilisation", top.map(nameOf),
                  runs.map(run => ({label: run.label, data: top.map(key => valueOf(run, key, 100))})), share, false)
        : addRows(parent, "Utilisation", "line", runs.map(run => run.label), top.map(key => ({
            label: nameOf(key), showLine: false, pointRadius: 5, clip: 8, data: runs.map(run => valueOf(run, key, 100))})), share, 22);
    if (top.length < used.length) {
        add(card, "p.note", `${top.length} of ${used.length} in use: the busiest, and at most two of a kind.`);
    }
}

function addQueues(parent, runs) {
    const mostLines = runs.length <= 2 ? 8 : 4;
    const namesOf = run => Object.keys(run.queues?.peak_bytes ?? {});
    const each = Math.max(1, Math.floor(mostLines / runs.length));
    const datasets = runs.flatMap(run => twoOfAKind(namesOf(run)).slice(0, each).map(name => ({
        label: `${run.label} ${name}`.trim(), showLine: true, stepped: true, pointRadius: 0, peak: Math.max(...run.queues.peak_bytes[name]),
        data: run.queues.peak_bytes[name].map((bytes, index) => ({x: index * run.queues.interval_ns / 1e3, y: bytes / 1024}))})))
        .sort((a, b) => b.peak - a.peak).slice(0, mostLines).map(layered);
    if (datasets.length > 0) {
        const card = addChart(parent, "Depth of the deepest queues", "scatter", undefined, datasets, {
            scales: {x: scale("µs from the start of traffic", {bounds: "data", afterBuildTicks: axis => axis.ticks.pop()}),
                     y: scale("KiB", {beginAtZero: true})}});
        const stored = runs.flatMap(namesOf).length;
        if (datasets.length < stored) {
            add(card, "p.note", `${datasets.length} of the ${stored} in the results: the deepest, and at most two of a kind.`);
        }
    }
}

/** Of the first few of `hosts` that have any. */
function addPcieBytes(parent, runs, hosts) {
    const atOnce = 4;
    const fields = keysOf(runs).map(key => key.match(/^hosts\.(\w+)\.pcie_bytes_per_message\.\w+\.(\w+)$/))
        .filter(match => match && runs.some(run => run.fields.get(match[0]) > 0));
    const having = new Set(fields.map(match => match[1]));
    const rows = hosts.filter(host => having.has(host)).slice(0, atOnce)
        .flatMap(host => ["up", "down"].flatMap(way => runs.map(run => ({host, way, run}))));
    if (rows.length > 0) {
        const datasets = [...new Set(fields.map(match => match[2]))].map(purpose => ({
            label: purpose, data: rows.map(({host, way, run}) => valueOf(run, `hosts.${host}.pcie_bytes_per_message.${way}.${purpose}`))}));
        const card = addBars(parent, "PCIe bytes for each message", rows.map(({host, way, run}) => `${host} ${way} ${run.label}`.trim()),
                             datasets, scale("bytes"), true);
        if (having.size > atOnce) {
            add(card, "p.note", `${atOnce} of ${having.size} hosts, from the one that is chosen above.`);
        }
    }
}

/** The hosts of all runs: the first of each, then the second of each, and so on. */
function hostsOf(runs) {
    const most = Math.max(...runs.map(run => run.hosts.length));
    return [...new Set(Array.from({length: most}, (_, rank) => runs.flatMap(run => run.hosts[rank] ?? [])).flat())];
}

function addHosts(parent, scope, runs) {
    const hosts = hostsOf(runs);
    add(parent, "h2", "Hosts");
    const controls = add(parent, "div.controls");
    const select = addChoice(controls, `${scope}host`, "Host:", hosts, () => update());
    add(controls, "span.note", "First those with a bottleneck, then those that lost packets, then the busiest.");
    const update = addPart(parent, place => {
        const grid = add(place, "div.grid");
        addPcieBytes(grid, runs, [...hosts.slice(select.selectedIndex), ...hosts.slice(0, select.selectedIndex)]);
        const prefix = `hosts.${select.value}.counters.`;
        const rows = namesIn(runs, prefix).sort().map(name => [name, ...runs.map(run => valueOf(run, prefix + name) ?? 0)])
            .filter(row => row.slice(1).some(Boolean));
        if (rows.length > 0) {
            const card = add(grid, "div.card.counters");
            add(card, "h3", `Counters of ${select.value} that are not zero`);
            addTable(card, ["", ...runs.map(run => run.label)], rows);
        }
    });
}

/** Rows that start with a key. Those of single hosts go last, in the order of `hosts`. */
function inOrderOfHosts(rows, hosts) {
    const ranks = new Map(hosts.map((host, rank) => [host, rank]));
    const rankOf = key => ranks.get(key.match(/^(?:hosts\.|utilisation\..*?|flows\.[^.]*\.senders\.)(host\d+)\b/s)?.[1]) ?? -1;
    return rows.map(row => [rankOf(row[0]), row]).sort((a, b) => a[0] - b[0]).map(entry => entry[1]);
}
