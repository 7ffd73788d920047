//! The page, figures, workbook and network of each pipeline.

use std::fs;
use std::io::Write;
use std::process::Command;

use calamine::{Data, Reader, Xlsx};
use quick_xml::events::Event;

use crate::scratch::Scratch;

const AWKWARD: [&str; 6] =
    ["</script><img/src=x>", "=1+1", "SEPT2", "007", "a\"b&c", "Müller-β\u{1}"];
const DCAF: &str =
    "dcaf --fit none --knn 10 --thresholds none --sigmas 0.1 --repeats 2 --clusters 4";

/// Four groups of 30 rows. Within one, the peak moves on a little from row to row.
fn waves() -> Scratch {
    let id = |row: usize| AWKWARD.get(row).map_or(format!("Gene{row}|P{row}"), ToString::to_string);
    let line = |row: usize| {
        let peak = (row / 30) as f64 * 6.0 + (row % 30) as f64 * 0.1;
        let ripple = |time: usize| 0.002 * ((row * 31 + time * time * 7) as f64).sin();
        let value =
            |time| (std::f64::consts::TAU * (time as f64 - peak) / 24.0).cos() + ripple(time);
        let cells: String = (0..48).step_by(2).map(|time| format!("\t{}", value(time))).collect();
        format!("{}{cells}\n", id(row))
    };
    let header: String = (0..48).step_by(2).map(|time| format!("\tZT{time}")).collect();
    let scratch = Scratch::new();
    scratch.write("x.tsv", format!("id{header}\n{}", (0..120).map(line).collect::<String>()));
    let late = Vec::from_iter((90..120).map(|row| format!("GENE{row}")));
    scratch.write("s.gmt", format!("<late>\t\t{}\n", late.join("\t")));
    scratch
}

/// How often an element occurs in XML that must be well formed.
fn elements(xml: &str, name: &str) -> usize {
    assert!(!xml.contains('\u{1}'));
    let mut reader = quick_xml::Reader::from_str(xml);
    let events = std::iter::repeat_with(|| reader.read_event().unwrap());
    let starts =
        events.take_while(|event| *event != Event::Eof).filter(|e| matches!(e, Event::Start(_)));
    starts.filter(|start| start.split(' ').next() == Some(name)).count()
}

#[test]
fn ids_stay_text_in_every_file_of_every_pipeline() {
    let cgrf = format!("cgrf --target {} --clusters 4 --top 20", AWKWARD[0]);
    for (command, sheet, nodes) in
        [(DCAF, "clusters", 120), (&cgrf, "ranking", 20), ("signature", "clusters", 0)]
    {
        let scratch = waves();
        scratch.run(&format!("{command} x.tsv --gene-sets s.gmt -o out"));
        let page = scratch.read("out/report.html");
        assert!(!page.contains(AWKWARD[0]) && !page.contains("<late>"), "{command}");
        assert!(page.contains("led by &lt;late&gt; in"), "{command}");
        let figures = Vec::from_iter(fs::read_dir(scratch.path("out/figures")).unwrap());
        assert_eq!(figures.len(), page.matches("<figure>").count());
        for figure in figures {
            let svg = fs::read_to_string(figure.unwrap().path()).unwrap();
            assert!(elements(&svg, "text") > 3 && !svg.contains("NaN") && page.contains(&svg));
        }

        let mut workbook: Xlsx<_> =
            calamine::open_workbook(scratch.path("out/results.xlsx")).unwrap();
        let cells = workbook.worksheet_range(sheet).unwrap();
        for id in AWKWARD {
            assert!(cells.cells().any(|(.., cell)| *cell == Data::String(id.to_owned())), "{id}");
        }
        assert!(cells.cells().any(|(.., cell)| *cell == Data::Float(1.0)));
        assert!(workbook.worksheet_formula(sheet).unwrap().is_empty());
        if nodes > 0 {
            let network = scratch.read("out/network.graphml");
            assert!(elements(&network, "node") >= nodes && elements(&network, "edge") > nodes);
        }
    }
}

#[test]
fn a_rerun_leaves_nothing_stale_and_threads_change_nothing() {
    let scratch = waves();
    scratch.run(&format!("{DCAF} x.tsv --gene-sets s.gmt -o out"));
    scratch.run(&format!("{DCAF} x.tsv -o out --force"));
    assert!(
        !scratch.path("out/terms.tsv").exists()
            && !scratch.path("out/figures/enrichment.svg").exists()
    );
    scratch.run(&format!("{DCAF} x.tsv -o one --threads 1"));
    for file in ["report.html", "results.xlsx", "network.graphml"] {
        let [many, one] = ["out", "one"].map(|run| fs::read(scratch.path(run).join(file)).unwrap());
        assert!(many == one, "{file}");
    }
}

/// What a user does, and what is then on the page.
const VISIT: &str = r##"<script>
const seen = [];
const type = (box, text) => { box.value = text; box.dispatchEvent(new Event("input")); };
const one = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
type(one("#search"), "gene45");
seen.push(texts("#feature h3"), texts("#feature tbody button").slice(0, 2).sort());
seen.push(document.querySelectorAll("#feature circle").length, texts("#feature dt").includes("weighted"));
type(one("#search"), "<img");
seen.push(texts("#feature h3")[0].length, document.images.length);
type(one("#search"), "absent");
seen.push(texts("#matches"));
type(one("#table-clusters input"), "gene11 weighted>0");
one("#table-clusters th button").click();
one("#table-clusters th button").click();
one("#table-clusters td button").click();
seen.push(texts("#table-clusters output"), texts("#feature h3"));
console.log("seen: " + seen.join("; "));
</script>"##;

#[test]
fn the_search_and_the_tables_work_in_a_browser_without_errors() {
    if Command::new("chromium").arg("--version").output().is_err() {
        assert!(
            std::env::var_os("COTEMPO_REQUIRE_BROWSER").is_none(),
            "chromium is not on the PATH"
        );
        // Unlike eprintln!, this is not captured.
        return writeln!(
            std::io::stderr(),
            "skipped the browser test: chromium is not on the PATH"
        )
        .unwrap();
    }
    let scratch = waves();
    scratch.run(&format!("{DCAF} x.tsv -o out"));
    scratch.write("visit.html", scratch.read("out/report.html") + VISIT);
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync \
                 --disable-component-update --enable-logging=stderr --dump-dom";
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let browser = Command::new("chromium")
        .args(flags.split(' ').chain(is_root.then_some("--no-sandbox")))
        .arg("--host-resolver-rules=MAP * ~NOTFOUND")
        .arg(format!("--user-data-dir={}", scratch.path("profile").display()))
        .arg(scratch.path("visit.html"))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&browser.stderr);
    let console: Vec<_> = log.lines().filter(|line| line.contains(":CONSOLE")).collect();
    let expected = "seen: Gene45|P45; Gene44|P44,Gene46|P46; 24; true; 20; 0; No feature has that name.; \
                    Rows 1–11 of 11; Gene119|P119";
    assert!(console.len() == 1 && console[0].contains(expected), "{log}");
}
