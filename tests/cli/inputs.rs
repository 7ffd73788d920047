//! Delimited text as people save it, and as it breaks.

use std::fs::File;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::scratch::{Scratch, expect_status};

const CLEAN: &str =
    "id\tZT0\tZT4\tZT12\nMüller\t1.5\t-2\t3000.25\nNA\t0\tNA\t0.125\n007\t4\t5\t6\n";

/// The value table that the file `x` converts to, and what was said about it.
#[track_caller]
pub fn convert(scratch: &Scratch, content: impl AsRef<[u8]>, options: &str) -> (String, String) {
    scratch.write("x", content);
    let said = scratch.run(&format!("convert x -o out.tsv --force {options}")).stderr;
    (scratch.read("out.tsv"), said)
}

#[track_caller]
pub fn inspect(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("inspect {arguments} --json")).stdout).unwrap()
}

/// One field of every sample.
pub fn field(understood: &Value, name: &str) -> Value {
    understood["samples"].as_array().unwrap().iter().map(|sample| sample[name].clone()).collect()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let scratch = Scratch::new();
    let csv = CLEAN.replace('\t', ",");
    let texts = [
        CLEAN.replace('\n', "\r"),
        csv.replace('\n', ",\r\n"),
        csv.replace(',', ", ").trim_end().to_owned(),
        csv.replace("\nM", "\n# checked\nM").replacen("id", "#", 1),
        format!("\u{feff}sep=;\n{}", CLEAN.replace('\t', ";").replace('.', ",")),
        format!("Liver, March run,,\n,,,\n{csv},,,\nTotal,5.5,3,3006.375\n"),
        format!("# made by; \"a script\"\n{}", CLEAN.replace("3000", "3,000")),
        csv.replace("1.5", "\"1,5\"").replace("3000.25", "\"3.000,25\"").replace("0.125", "\"0,125\""),
        "\"ZT12\" \"ZT0\" \"ZT4\"\n\"Müller\" 3000.25 1.5 -2\n\"NA\" 0.125 0 NA\n\"007\" 6 4 5\n".into(),
        ",gene,ZT0,ZT4,ZT12\n1,Müller,1.5,-2,3000.25\n2,NA,0,,0.125\n3,007,4,5,6\n".into(),
        "sample,Müller,NA,007\nZT0,1.5,0,4\nZT4,-2,#N/A,5\nZT12,3000.25,0.125,6\n".into(),
        "id,about,ZT0,ZT4,ZT12,Length\nMüller,\"a,\nb\",1.5,-2,3000.25,9\nNA,,0,-,0.125,9\n007,c,4,5,6,9\n"
            .into(),
    ];
    for text in texts {
        assert_eq!(convert(&scratch, &text, "").0, CLEAN, "{text}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(convert(&scratch, utf16, "").0, CLEAN);
    let (first, second) = CLEAN.as_bytes().split_at(20);
    assert_eq!(convert(&scratch, [gzip(first), gzip(second)].concat(), "").0, CLEAN);

    let mut piped = scratch.command("convert - -o piped.tsv");
    expect_status(piped.stdin(File::open(scratch.path("x")).unwrap()), 0);
    assert_eq!(scratch.read("piped.tsv"), CLEAN);
}

#[test]
fn an_old_encoding_is_asked_for_and_not_guessed() {
    let scratch = Scratch::new();
    let latin: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    assert_eq!(convert(&scratch, latin, "--encoding windows-1252").0, CLEAN);
    scratch.refuses("inspect x", &["line 2", "--encoding"]);
}

#[test]
fn a_fault_is_named_with_its_place() {
    let scratch = Scratch::new();
    let faults: [(&str, &[&str]); 14] = [
        ("id,0,2\na,1,2\nb,1,oops\n", &["x:", "line 3", "column 3", "oops"]),
        ("id,0,2,4\na,low,2,3\nb,low,2,3\n", &["line 2", "column 2", "low"]),
        ("id,GSM1,GSM2\na,n.d.,2\nb,n.d.,3\n", &["line 2", "GSM1", "n.d."]),
        ("id,ann,bob\na,5%,2\nb,7%,3\n", &["line 2", "ann", "5%"]),
        ("id,0,2\na,1,2\nb,1\nc,1,2\n", &["line 3", "2 cells"]),
        ("id,0,2\na,1,2,3\nb,1,2,3\n", &["line 2", "4 cells"]),
        ("id,0,2\na,1,2\nid,0,2\nb,1,2\n", &["line 3", "repeats the header"]),
        ("id\t0\t2\na\t1,234\t2\n", &["1,234", "--decimal"]),
        ("g1,0.5,0.2,0.7\ng2,1,2,3\n", &["line 1", "header"]),
        ("ZT0,ZT2\n1,2\n3,4\n", &["ZT0", "ids"]),
        ("id,WT,,KO,\n,0,4,0,4\na,1,2,3,4\n", &["line 1", "one header line"]),
        ("gene,time,tpm\na,0,1\nb,0,2\na,4,3\nb,4,4\n", &["--long"]),
        ("id,0,2\n", &["no rows"]),
        ("", &["empty"]),
    ];
    for (content, clues) in faults {
        scratch.write("x", content);
        scratch.refuses("inspect x", clues);
    }
    scratch.refuses("inspect absent.csv", &["absent.csv"]);
}

#[test]
fn the_first_fault_of_a_large_file_is_named_on_any_number_of_threads() {
    let scratch = Scratch::new();
    let row = |line| format!("g{line},1.25,{}\r\n", if line % 150_000 == 0 { "x" } else { "2" });
    scratch.write("x", format!("id,0,2\r\n{}", (2..=300_000).map(row).collect::<String>()));
    scratch.refuses("inspect x --threads 1", &["line 150000,"]);
    scratch.refuses("inspect x --threads 7", &["line 150000,"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    scratch.write("x", gzip(format!("id,0,2\n{}", "g,1,2\n".repeat(100_000)).as_bytes()));
    scratch.refuses("inspect x --memory 1M", &["--memory"]);
    scratch.write("x", gzip(format!("{CLEAN}{}", "\n".repeat(5 << 20)).as_bytes()));
    scratch.refuses("inspect x --memory 1M", &["unpacks", "--memory"]);
    scratch.write("x", format!("id{}\n", ",1".repeat(2_000_001)));
    scratch.refuses("inspect x", &["2000000 columns"]);
    scratch.write("x", vec![b'a'; 65 << 20]);
    scratch.refuses("inspect x", &["line 1", "64 MB"]);
}

#[test]
fn repeated_ids_are_kept_unless_merged() {
    let scratch = Scratch::new();
    let table = "id,0,2\na,1,NA\na#2,0,0\na,3,NA\nb,1,2\nb,NA,4\n";
    let (kept, said) = convert(&scratch, table, "");
    assert_eq!(kept, "id\t0\t2\na\t1\tNA\na#2\t0\t0\na#3\t3\tNA\nb\t1\t2\nb#2\tNA\t4\n");
    assert!(said.contains("2 repeated ids (a, b)"), "{said}");
    for (how, a, b) in [("mean", 2, 3), ("sum", 4, 6), ("first", 1, 2)] {
        let merged = convert(&scratch, table, &format!("--duplicates {how}")).0;
        assert_eq!(merged, format!("id\t0\t2\na\t{a}\tNA\na#2\t0\t0\nb\t1\t{b}\n"));
    }
}

#[test]
fn damaged_ids_and_infinities_are_reported() {
    let table = "id,0,2\n2-Sep,1,inf\nSept2,1,2\nmar-1,1,2\n2.31E+13,1,2\n#N/A,1,2\n";
    let (values, said) = convert(&Scratch::new(), table, "");
    assert_eq!(values, table.replace(',', "\t").replace("inf", "NA"));
    assert!(said.contains(": 2-Sep, 2.31E+13\n") && said.contains("1 infinite value"), "{said}");
}

#[test]
fn a_numeric_column_is_a_sample_unless_known_or_named_otherwise() {
    let scratch = Scratch::new();
    let table = "id,entrez_id,score,0h,4h,8h\na,17,0.5,1,2,3\n";
    assert!(convert(&scratch, table, "").1.contains("no time: score"));
    convert(&scratch, table, "--annotations score");
    scratch.run("convert x -o x.csv --annotations score --keep-annotations");
    assert_eq!(scratch.read("x.csv"), table);
    assert_eq!(
        inspect(&scratch, "x --annotations score")["annotations"],
        json!(["entrez_id", "score"])
    );
}

#[test]
fn convert_overwrites_only_when_forced() {
    let scratch = Scratch::new();
    convert(&scratch, CLEAN, "");
    scratch.refuses("convert x -o out.tsv", &["--force"]);
    scratch.refuses("convert x -o out.parquet", &[".npy"]);
}

#[test]
fn stray_quotes_never_merge_rows() {
    let scratch = Scratch::new();
    let write_table = |delimiter: &str, [first, second]: [usize; 2], cells: [&str; 2]| {
        let format_row = |row: usize| {
            let index = [first, second].iter().position(|&other| other == row);
            format!("g{row},{},1,2,{row}\n", index.map_or("kinase", |index| cells[index]))
        };
        let rows = String::from_iter((2..40_000).map(format_row));
        scratch.write("x", format!("id,description,0,4,8\n{rows}").replace(',', delimiter));
    };
    for delimiter in ["\t", ",", "  "] {
        for (rows, cells) in [([2, 3], ["\"", "\""]), ([30_000, 30_050], ["\"long", "5\""])] {
            write_table(delimiter, rows, cells);
            let lines = format!("lines {} and {}", rows[0], rows[1]);
            scratch.refuses("inspect x", &["quotes", &lines]);
        }
    }
    scratch.write("s", "sample,time,note\na,0,\"\nb,4,x\nc,8,\"\n");
    scratch.refuses("inspect x --samples s", &["quotes", "lines 2 and 4"]);
}

#[test]
fn an_unclosed_quote_is_plain_text_in_a_large_file() {
    let scratch = Scratch::new();
    let rows = String::from_iter((0..100_000).map(|row| format!("g{row},1,2,{row}\n")));
    scratch.write("x", format!("id,0,4,8\n\"{rows}"));
    assert_eq!(inspect(&scratch, "x")["features"], 100_000);
}
