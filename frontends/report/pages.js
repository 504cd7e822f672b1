// The pages of a run and of a comparison.

const runFrom = stored => ({...stored, fields: fieldsFrom(stored.fields)});

/** What a run was asked to do, in the words of its command line. */
function nameOfOrigin({scenario, commands}) {
    return commands.length > 0 ? commands.map(command => `'${command}'`).join(" ") : scenario;
}

function optionsOfOrigin({scenario, commands, settings}) {
    return [...commands.length > 0 && scenario !== "" ? [`--scenario ${scenario}`] : [],
            ...settings.map(setting => `--set ${setting}`)].join(" ");
}

/** One run, or two side by side. `between` adds what follows the table of all subjects. */
function addRuns(main, runs, between) {
    const keys = new Set(subjectsOf(keysOf(runs)).map(subject => subject.key));
    addSubjects(main, "", runs, (place, subject) => {
        addTiles(place, runs, subject);
        const grid = add(place, "div.grid");
        addStages(grid, runs, subject);
        addSlowdown(grid, runs, subject);
        addDistribution(grid, runs, subject);
        runs.forEach(run => addSection(grid, run, subject.key, subject));
    }, {between});
    addPrograms(main, runs);
    const heading = add(main, "h2", "Resources");
    const grid = add(main, "div.grid");
    addUtilisation(grid, runs);
    addQueues(grid, runs);
    for (const key of new Set(runs.flatMap(run => run.summary.sections.map(section => section.key)))) {
        runs.filter(() => !keys.has(key)).forEach(run => addSection(grid, run, key));
    }
    heading.hidden = grid.children.length === 0;
    addHosts(main, "", runs);
}

function addTitleOfRun(main, origin) {
    addTitle(main, `Run of ${nameOfOrigin(origin)}`);
    add(add(main, "p.note"), "code", optionsOfOrigin(origin));
}

const addConfig = (main, config) => add(addFold(main, "config", "config.toml"), "pre.scroll", config);

pages.run = (main, data) => {
    const run = runFrom(data.run);
    addTitleOfRun(main, data.origin);
    addBadNews(main, [run]);
    addRuns(main, [run]);
    addLongTable(addFold(main, "results", "All results and counters that are not zero"), "results", ["key", "value"],
                 inOrderOfHosts(data.run.fields.filter(field => field[1] !== 0), run.hosts));
    addConfig(main, data.config);
};

pages.stuck = (main, data) => {
    addTitleOfRun(main, data.origin);
    addNotice(main, "bad", "The run did not end, so it has no results", data.why.split("\n").filter(Boolean));
    addPrograms(main, [{label: "", summary: {programs: data.programs}}]);
    addConfig(main, data.config);
};

pages.comparison = (main, data) => {
    const runs = data.runs.map(runFrom);
    addTitle(main, "Comparison of two runs");
    for (const {label, folder, origin} of runs) {
        const line = add(main, "p.note", `${label}: ${folder}${origin ? ", a run of " : ""}`);
        add(line, "code", origin ? `${nameOfOrigin(origin)} ${optionsOfOrigin(origin)}` : "");
    }
    addNotice(main, "bad", "A condition of --fail-if is met", data.failures.map(failure => `FAILED ${failure}`));
    addBadNews(main, runs);
    if (data.failures.length === 0 && data.conditions.length > 0) {
        add(main, "p.good", `no condition of --fail-if is met: ${data.conditions.join(", ")}`);
    }
    const {settings, ...others} = data.changes;
    const addChanges = (name, rows) => addFold(main, name, `Differences in ${name}: ${rows.length}`, rows.length > 0);
    addRuns(main, runs, () => addTable(addChanges("settings", settings), ["key", "A", "B"], settings.map(row => row.slice(0, 3))));
    add(main, "h2", "All differences");
    for (const [name, rows] of Object.entries(others)) {
        addLongTable(addChanges(name, rows), name, ["key", "A", "B", "change"], inOrderOfHosts(rows, hostsOf(runs)));
    }
};
