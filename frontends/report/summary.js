// A run's summary, which is what the terminal prints too.

const labelled = (run, text) => run.label === "" ? text : `${run.label}: ${text}`;

function addOutput(parent, program, lastLines = Infinity) {
    for (const [stream, caption] of [["stderr", "standard error"], ["stdout", "standard output"]]) {
        const lines = program[stream].text.trimEnd().split("\n");
        if (lines.some(Boolean)) {
            const isCut = lines.length > lastLines || program[stream].left_out > 0;
            add(parent, "p.note", isCut ? `The end of its ${caption}; ${program.host}.${stream} has all:` : `Its ${caption}:`);
            add(parent, "pre.scroll.output", lines.slice(-lastLines).join("\n"));
        }
    }
}

function addCommand(parent, run, program) {
    const line = add(parent, "p", labelled(run, `${program.host}: `));
    add(line, "code", program.command);
    line.append(` ${program.ending}`);
}

/** The worst first. Each of `runs` has a label, and a summary with any of failures, programs, losses and notes. */
function addBadNews(parent, runs) {
    const linesOf = (kind, prefix = "") => runs.flatMap(run => (run.summary[kind] ?? []).map(line => labelled(run, prefix + line)));
    const box = addNotice(parent, "bad", "What failed", linesOf("failures", "FAILED "));
    for (const run of box ? runs : []) {
        for (const program of (run.summary.programs ?? []).filter(each => each.failed)) {
            addCommand(box, run, program);
            addOutput(box, program, 8);
        }
    }
    addNotice(parent, "warning", "Errors, drops and retries", linesOf("losses"));
    addNotice(parent, "remark", "Notes", linesOf("notes"));
    runs.filter(run => run.summary.verdict).forEach(run => add(parent, "p.good", labelled(run, run.summary.verdict)));
}

function addPrograms(parent, runs) {
    const all = runs.flatMap(run => run.summary.programs.map(program => [run, program]));
    if (all.length > 0) {
        add(parent, "h2", "Programs");
    }
    for (const [run, program] of all) {
        const fold = addFold(parent, `program ${run.label} ${program.name}`, "", all.length <= 4 && !program.failed);
        addCommand(fold.firstChild, {label: labelled(run, `Program ${program.name}`)}, program);
        addOutput(fold, program);
        if (fold.children.length === 1) {
            add(fold, "p.note", "It wrote nothing.");
        }
    }
}

/** A card for the run's section on `key`, if it has one. With a `subject`, a table of stages has that subject's colours. */
function addSection(parent, run, key, subject) {
    const section = run.summary.sections.find(each => each.key === key);
    if (!section) {
        return;
    }
    const card = add(parent, subject ? "div.card.wide" : "div.card");
    add(card, "h3", labelled(run, section.title));
    const parts = add(card, subject ? "div.grid" : "div");
    if (section.rows.length > 0) {
        addFacts(parts, section.rows);
    }
    if (section.table.length > 0 && subject && section.headings[0] === "stage") {
        addStageTable(parts, subject, section.headings, section.table);
    } else if (section.table.length > 0) {
        addTable(parts, section.headings, section.table);
    }
    if (section.note !== "") {
        add(card, "p.note", section.note);
    }
}
