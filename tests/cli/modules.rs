//! `cotempo modules`.

use crate::scratch::{Scratch, ami, devices};

/// Four modules and noise, in 30 subjects at 3 times.
fn cohort(more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&format!(
        "simulate --cohort 30 --times 3 --features 300 --clusters 4 --rhythmic 0.8 -o x.tsv \
         --sheet s.tsv {more}"
    ));
    scratch
}

/// The planted module and the trait of each association below this q-value, sorted.
fn associations(scratch: &Scratch, max_q: f64) -> Vec<String> {
    let [found, planted] = ["cluster", "planted"].map(|name| scratch.column("out/hubs.tsv", name));
    let [cluster, name, scope, highest] = ["cluster", "trait", "comparison", "highest"]
        .map(|name| scratch.column("out/traits.tsv", name));
    let q_values = scratch.numbers("out/traits.tsv", "q_value");
    let describe = |row: usize| {
        let module = &planted[found.iter().position(|number| *number == cluster[row]).unwrap()];
        format!("{module} {} {} {}", name[row], scope[row], highest[row])
    };
    let mut all = Vec::from_iter((0..name.len()).filter(|&at| q_values[at] < max_q).map(describe));
    all.sort();
    all
}

#[test]
fn planted_modules_and_their_traits_are_found_on_every_device() {
    let scratch = cohort("--missing 0.05 --seed 1");
    for device in devices() {
        scratch.run(&format!("modules x.tsv --samples s.tsv --device {device} -o out --force"));
        let [found, planted] = ["cluster", "planted"].map(|c| scratch.column("out/modules.tsv", c));
        assert!(ami(&found, &planted) > 0.9, "{device}");
        let expected = ["c1 age between NA", "c2 group between case", "c3 time within 4"];
        assert_eq!(associations(&scratch, 0.01), expected);
        assert!(scratch.column("out/traits.tsv", "subjects").iter().all(|count| count == "30"));
    }
    let page = scratch.read("out/report.html");
    assert!(page.contains("It rises with age") && page.matches("<figure>").count() == 5);
    assert!(scratch.read("out/network.graphml").contains("attr.name=\"overlap\""));
}

#[test]
fn visits_need_not_be_times_and_threads_change_nothing() {
    let scratch = cohort("");
    let sheet = scratch.read("s.tsv");
    let line = |line: &str| {
        let mut cells: Vec<_> = line.split('\t').collect();
        cells[1] = [("0", "before"), ("2", "during"), ("4", "after")]
            .into_iter()
            .find_map(|(time, word)| (cells[1] == time).then_some(word))
            .unwrap_or(cells[1]);
        cells.join("\t") + "\n"
    };
    scratch.write("s.tsv", sheet.lines().map(line).collect::<String>());
    scratch.run("modules x.tsv --samples s.tsv -o out");
    assert!(associations(&scratch, 0.01).contains(&"c3 time within after".to_owned()));
    scratch.run("modules x.tsv --samples s.tsv -o one --threads 1");
    for file in ["modules.tsv", "traits.tsv", "report.html", "network.graphml"] {
        assert!(scratch.read(&format!("out/{file}")) == scratch.read(&format!("one/{file}")));
    }
}

/// The first power with a scale-free fit is 16 here, at which four of the modules are lost.
#[test]
fn a_poor_scale_free_fit_costs_no_modules() {
    let scratch = Scratch::new();
    scratch.run(
        "simulate --cohort 180 --rhythmic 0.7 --features 1200 --clusters 6 --seed 1 -o x.tsv \
         --sheet s.tsv",
    );
    scratch.run("modules x.tsv -o out");
    let [found, planted] = ["cluster", "planted"].map(|c| scratch.column("out/modules.tsv", c));
    assert!(ami(&found, &planted) > 0.95);
}

#[test]
fn an_outlying_sample_is_named_with_the_way_to_leave_it_out() {
    let (scratch, warning) = (cohort(""), "of the features' variance");
    let (table, name) = (scratch.read("x.tsv"), &scratch.column("s.tsv", "sample")[89]);
    let spoil = |(row, line): (usize, &str)| match row {
        0 => format!("{line}\n"),
        _ => format!("{}\t{}\n", line.rsplit_once('\t').unwrap().0, row * row % 23),
    };
    scratch.write("x.tsv", table.lines().enumerate().map(spoil).collect::<String>());
    let said = scratch.run("modules x.tsv -o out").stderr;
    assert!(said.matches(warning).count() == 1 && said.contains(&format!("'sample!={name}'")));
    let said = scratch.run(&format!("modules x.tsv --where sample!={name} -o without")).stderr;
    assert!(!said.contains(warning), "{said}");
    scratch.write("x.tsv", scratch.read("x.tsv").replacen(&format!("{name}\n"), "O'Neil\n", 1));
    let stderr = scratch.run("modules x.tsv -o quoted").stderr;
    let suggestion = stderr.split_once("--where ").unwrap().1.lines().next().unwrap();
    assert_eq!(shlex::split(suggestion).unwrap(), ["sample!=O'Neil"]);
}

#[test]
fn long_names_of_traits_and_levels_are_shortened_in_the_figures() {
    let (scratch, long) = (cohort(""), "_at_the_first_visit".repeat(4));
    let sheet = scratch.read("s.tsv").replace("case", &format!("case{long}"));
    scratch.write("s.tsv", sheet.replacen("age", &format!("age{long}"), 1));
    scratch.run("modules x.tsv --samples s.tsv -o out");
    let figure = scratch.read("out/figures/associations.svg");
    assert!(!figure.contains(&long) && figure.contains("age_at") && figure.contains("case_at"));
    assert!(figure.contains("control"));
}

#[test]
fn a_misspelt_level_is_named() {
    let scratch = cohort("");
    scratch.write("s.tsv", scratch.read("s.tsv").replacen("control", "contorl", 1));
    let said = scratch.run("modules x.tsv --samples s.tsv -o out").stderr;
    assert!(said.contains("group is tested without \"contorl\""), "{said}");
}

#[test]
fn subjects_are_found_however_the_sheet_names_them() {
    let scratch = cohort("");
    let table = scratch.read("x.tsv");
    let [names, subjects] = ["sample", "subject"].map(|name| scratch.column("s.tsv", name));
    let [ages, groups] = ["age", "group"].map(|name| scratch.column("s.tsv", name));
    let id = |at: usize| subjects.iter().position(|subject| *subject == subjects[at]).unwrap();
    let write = |header: &str, row: &dyn Fn(usize) -> String| {
        let rows = (0..90).map(|at| format!("{},{},{}\n", row(at), ages[at], groups[at]));
        scratch.write("s.csv", format!("{header},age,group\n{}", rows.collect::<String>()));
    };
    let counted = |table: &str| {
        scratch.run(&format!("modules {table} --samples s.csv --power 6 -o out --force"));
        scratch.column("out/traits.tsv", "subjects").iter().all(|count| count == "30")
    };
    let (header, body) = table.split_once('\n').unwrap();
    let renamed = |file: &str, name: &dyn Fn(usize) -> String| {
        let cell = |cell: &str| names.iter().position(|n| n == cell).map_or(cell.to_owned(), name);
        let header = Vec::from_iter(header.split('\t').map(cell)).join("\t");
        scratch.write(file, format!("{header}\n{body}"));
    };
    renamed("plain.tsv", &|at| format!("GSM{at}"));
    for header in ["USUBJID", "Patient No", "ID", "who"] {
        write(&format!("sample,{header}"), &|at| {
            format!("GSM{at},{}{}", ["P", "p"][at % 2], id(at))
        });
        assert!(counted("plain.tsv"), "{header}");
    }
    write("sample,series,patient", &|at| format!("GSM{at},GSE1,P{}", id(at)));
    assert!(counted("plain.tsv"));
    renamed("named.tsv", &|at| format!("P{}_V{at}", id(at)));
    write("sample", &|at| format!("P{}_V{at}", id(at)));
    assert!(counted("named.tsv"));
    write("sample,subject", &|at| {
        format!("GSM{at},{}", if id(at) == at { &subjects[at] } else { "" })
    });
    scratch.refuses("modules plain.tsv --samples s.csv -o other", &["no subject for", "merged"]);
}

/// The sizes are those that WGCNA 1.72 finds in the same table, by `blockwiseModules` with
/// `TOMType = "unsigned"` and `reassignThreshold = 0`. The first is of the unassigned.
#[test]
fn modules_are_as_large_as_wgcna_s() {
    let scratch = Scratch::new();
    scratch.run(
        "simulate --cohort 25 --features 300 --clusters 9 --rhythmic 0.8 --noise 1.4 -o x.tsv \
         --sheet s.tsv",
    );
    for (options, expected) in [
        ("--power 6 --min-size 10", "124 30 27 24 24 23 19 16 13"),
        (
            "--power 12 --sign signed --min-size 8 --deep-split 4 --metric bicor",
            "78 28 27 26 25 24 24 22 20 16 10",
        ),
        (
            "--power 5 --sign unsigned --min-size 15 --deep-split 1 --merge-height 0.5",
            "166 31 30 27 25 21",
        ),
    ] {
        scratch.run(&format!("modules x.tsv {options} -o out --force"));
        let mut sizes = scratch.column("out/module_summary.tsv", "size");
        let clusters = scratch.column("out/modules.tsv", "cluster");
        sizes.insert(0, clusters.iter().filter(|number| *number == "0").count().to_string());
        assert_eq!(sizes.join(" "), expected, "{options}");
    }
}

#[test]
fn noise_a_constant_row_and_an_empty_sample_give_a_report_without_modules() {
    let scratch = Scratch::new();
    scratch.run("simulate --cohort 60 --features 100 --rhythmic 0 -o x.tsv --sheet s.tsv");
    let table = scratch.read("x.tsv").replace('\n', "\tNA\n").replacen("\tNA\n", "\tempty\n", 1);
    scratch.write("x.tsv", format!("{table}flat\tnone{}\tNA\n", "\t8".repeat(60)));
    scratch.write("s.gmt", "set\t\tg1\tg2\tg3\tg4\tg5\n");
    let said = scratch.run("modules x.tsv --power 6 --gene-sets s.gmt -o out").stderr;
    assert!(
        said.contains("samples that have no values") && said.contains("no modules were found"),
        "{said}"
    );
    assert_eq!(scratch.column("out/modules.tsv", "status")[100], "constant");
    assert!(scratch.read("out/report.html").contains("fall in 0 modules"));
}

#[test]
fn what_cannot_work_is_refused_with_the_way_out() {
    let scratch = cohort("");
    scratch.refuses("modules x.tsv --min-size 300 -o out", &["x.tsv", "lower --min-size"]);
    scratch.refuses("modules x.tsv --deep-split 5 -o out", &["from 0 to 4"]);
    scratch.refuses("modules x.tsv --power 0 -o out", &["from 0.1 to 1000"]);
    scratch.run("simulate --features 40000 --times 4 -o wide.npy");
    scratch.refuses("modules wide.npy --memory 4G -o out", &["40000 features needs about 6."]);
    scratch.run("simulate --times 3 -o short.npy");
    scratch.refuses("modules short.npy -o out", &["at least 4 samples"]);
    assert!(!scratch.path("out").exists());
}
