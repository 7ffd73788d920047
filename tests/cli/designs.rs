//! Sample sheets, conditions, and times that need the user's word.

use serde_json::json;

use crate::inputs::{convert, field, inspect};
use crate::scratch::Scratch;

const TABLE: &str = "id,s1,s2,s3,s4\ng,1,2,3,4\n";

#[track_caller]
fn problem(scratch: &Scratch, arguments: &str) -> String {
    inspect(scratch, arguments)["time_problem"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_sheet_is_joined_by_name_and_may_cover_other_tables() {
    let scratch = Scratch::new();
    scratch.write("s", "Run;Sample;Time (h)\n1;s4;0\n2;other;1\n3;s1;7,5\n4;s3;30min\n5;s2;ZT2\n");
    let (values, said) = convert(&scratch, TABLE, "--samples s");
    assert_eq!(values, "id\ts4\ts3\ts2\ts1\ng\t4\t3\t2\t1\n");
    assert!(said.contains("other"), "{said}");
    let understood = inspect(&scratch, "x --samples s --time-unit minute");
    assert_eq!(field(&understood, "time"), json!([0.0, 30.0, 120.0, 450.0]));

    scratch.write("s", "sample,time\ns1,0\ns2,1\ns3,2\ns5,3\n");
    scratch.refuses("inspect x --samples s", &["s4", "s5"]);
    scratch.write("s", "sample,time\ns1,0\ns2,1\ns3,2\ns4,3\ns4,4\n");
    scratch.refuses("inspect x --samples s", &["s4", "once"]);
}

#[test]
fn names_that_r_changed_still_match() {
    let scratch = Scratch::new();
    scratch.write("s", "sample,time\n1-a,4\nb c,0\n");
    let (values, said) = convert(&scratch, "id,X1.a,b.c\ng,1,2\n", "--samples s");
    assert_eq!(values, "id\tb.c\tX1.a\ng\t2\t1\n");
    assert!(said.contains("X1.a to 1-a"), "{said}");
}

#[test]
fn conditions_are_picked_or_pooled_on_purpose() {
    let scratch = Scratch::new();
    scratch.write(
        "s",
        "sample,time,drug,weight\ns1,0,none,20\ns2,0,LPS,21\ns3,4,none,22\ns4,4,LPS,23\n",
    );
    let picked = convert(&scratch, TABLE, "--samples s --where drug=LPS").0;
    assert_eq!(picked, "id\ts2\ts4\ng\t2\t4\n");
    assert!(problem(&scratch, "x --samples s").contains("--where 'drug=LPS'"));
    assert_eq!(problem(&scratch, "x --samples s --where sample!=s1,s3"), "");
    let pooled = inspect(&scratch, "x --samples s --pool-conditions");
    assert_eq!(
        (field(&pooled, "replicate"), &pooled["time_problem"]),
        (json!([1, 2, 1, 2]), &json!(null))
    );
    scratch.refuses("inspect x --samples s --where drug=lps", &["LPS, none"]);
    scratch.refuses("inspect x --samples s --where diet=chow", &["drug, weight"]);
}

#[test]
fn conditions_and_replicates_in_odd_places_are_not_misread() {
    let scratch = Scratch::new();
    scratch.write("s", "sample,time,mouse\ns1,0,WT1\ns2,0,KO1\ns3,4,WT2\ns4,4,KO2\n");
    let picked = convert(&scratch, TABLE, "--samples s --where mouse_group=KO").0;
    assert_eq!(picked, "id\ts2\ts4\ng\t2\t4\n");
    assert!(problem(&scratch, "x --samples s").contains("--where"));
    scratch.write("s", "sample,time\ns1,0C\ns2,0D\ns3,4C\ns4,4D\n");
    assert!(problem(&scratch, "x --samples s").contains("0C"));
    scratch.write("y", "id,0A,0B,0C,0D,4A,4B,4C,4D\ng,1,2,3,4,5,6,7,8\n");
    assert_eq!(problem(&scratch, "y"), "", "in column names, the letters are replicates");
}

#[test]
fn a_branch_of_pseudotime_serves_as_times() {
    let scratch = Scratch::new();
    scratch.write("s", "PseudoTime1,PseudoTime2\ns1,0.7,NA\ns2,NA,0.5\ns3,1e-2,0.01\ns4,0.2,NA\n");
    let branch = convert(&scratch, TABLE, "--samples s --time-column PseudoTime1").0;
    assert_eq!(branch, "id\ts3\ts4\ts1\ng\t3\t4\t1\n");
    assert!(problem(&scratch, "x --samples s").contains("--time-column"));
}

#[test]
fn a_time_that_is_absent_or_a_date_is_not_made_up() {
    let scratch = Scratch::new();
    scratch.write("x", TABLE);
    assert!(problem(&scratch, "x").contains("--samples"));
    for cell in ["NA", "2024-03-01", "1/2", "late", "4 or 5"] {
        scratch.write("s", format!("sample,time\ns1,0\ns2,1\ns3,{cell}\ns4,3\n"));
        assert!(problem(&scratch, "x --samples s").contains("s3"), "{cell}");
    }
}

#[test]
fn times_can_stand_in_a_row_below_the_names() {
    let values = convert(&Scratch::new(), "id,ann,bob\ntime,4,0\ng,1,2\n", "").0;
    assert_eq!(values, "id\tbob\tann\ng\t2\t1\n");
}

#[test]
fn clock_times_run_past_midnight_only_on_request() {
    let scratch = Scratch::new();
    scratch.write("x", "id,07:00,19:30,01:00,07:00\ng,1,2,3,4\n");
    assert!(problem(&scratch, "x").contains("--restarts days"));
    let understood = inspect(&scratch, "x --restarts days --time-origin 07:00");
    assert_eq!(field(&understood, "time"), json!([0.0, 12.5, 18.0, 24.0]));
}

#[test]
fn the_sheet_that_inspect_writes_reads_back() {
    let scratch = Scratch::new();
    scratch.write(
        "x",
        "id,pool_01,KO_mouse2_4min,WT_mouse1_4min,KO_mouse2_0min,WT_mouse1_0min\ng,1,2,3,4,5\n",
    );
    let understood = inspect(&scratch, "x -o s.csv");
    assert_eq!(field(&understood, "pool"), json!([false, false, false, false, true]));
    assert_eq!(inspect(&scratch, "x --samples s.csv"), understood);
    let shown = scratch.run("inspect x --where condition=WT").stdout;
    assert!(shown.contains("2 time points, 0 to 4 min") && shown.contains("pool_01"), "{shown}");
}

/// A table `x` and its sheet `s`, with a sample for each of the rows that spaces separate.
fn with_sheet(header: &str, rows: &str) -> Scratch {
    let scratch = Scratch::new();
    let (mut sheet, mut names, mut values) =
        (format!("sample,{header}"), String::new(), String::new());
    for (at, row) in rows.split(' ').enumerate() {
        sheet += &format!("\nlib{at},{row}");
        names += &format!(",lib{at}");
        values += &format!(",{at}");
    }
    scratch.write("s", sheet);
    scratch.write("x", format!("id{names}\ng{values}\n"));
    scratch
}

#[test]
fn doubtful_sheets_name_the_way_out() {
    for (header, rows, clue) in [
        ("time,drug", "0, 0,dex 4, 4,dex", "drug=NA"),
        ("time,conc", "0,0 0,1 0,10 0,100 4,0 4,1 4,10 4,100", "conc=0"),
        ("time", "ZT0.1 ZT0.2 ZT4.1 ZT4.2", "--dots"),
        ("time", "8.00 8.30 9.00 9.30", "8:30"),
        ("time", "8 8.3 9 9.3", "8:30"),
        ("time", "0 720 \"1,440\"", "1440 or 1.440"),
        ("time,unit", "0,m 4,m", "--time-unit"),
        ("date,time", "2024-03-01,0 2024-03-01,12 2024-03-02,0 2024-03-02,12", "--restarts days"),
        ("day,time", "1,0 1,12 2,0 2,12", "--restarts days"),
        ("time,mouse", "0,a 0,a 4,b 4,b", "--technical"),
        ("time,replicate", "0,1 0,1 4,1 4,2", "--technical"),
    ] {
        let problem = problem(&with_sheet(header, rows), "x --samples s");
        assert!(problem.contains(clue), "{rows}: {problem}");
    }
}

#[test]
fn a_covariate_is_a_condition_and_not_a_feature() {
    let scratch = Scratch::new();
    for name in ["temperature", "Temp (C)", "conc_uM", "dose_mg", "age", "lux"] {
        for table in [
            "sample,time,X,Per2\na,0,32,1\nb,0,37,2\nc,4,32,3\nd,4,37,5\n",
            "sample,time,Per2,X\na,0,1,32\nb,0,2,37\nc,4,3,32\nd,4,5,37\n",
            "sample,X,Per2\nZT0_1,32,1\nZT0_2,37,2\nZT4_1,32,3\nZT4_2,37,5\n",
        ] {
            scratch.write("x", table.replace('X', name));
            // An unknown name is only a guess, and costs no feature.
            let features = if name == "lux" { 2 } else { 1 };
            assert_eq!(inspect(&scratch, "x")["features"], json!(features), "{name} in {table}");
            assert!(problem(&scratch, "x").contains("=32"), "{name} in {table}");
        }
    }
    let in_a_row = "id,a,b,c,d\ntime,0,0,4,4\ntemperature,32,37,32,37\nPer2,1,2,3,5\n";
    assert_eq!(convert(&scratch, in_a_row, "--where temperature=37").0, "id\tb\td\nPer2\t2\t5\n");
    scratch.write("x", "sample,time,Per2,Batch number\na,0,1,7\nb,4,2,8\n");
    assert_eq!(field(&inspect(&scratch, "x"), "batch"), json!(["7", "8"]));
}

#[test]
fn a_subject_is_the_same_in_any_case_even_if_it_looks_like_a_genotype() {
    let scratch = Scratch::new();
    scratch.write("x", "sample,time,subject,Per2\na,0,AA,1\nb,4,aa,2\n");
    assert_eq!(field(&inspect(&scratch, "x"), "subject"), json!(["AA", "AA"]));
}

#[test]
fn low_counts_and_namesakes_stay_features() {
    let scratch = Scratch::new();
    let rows = "a,0,0,0,5,1,7\nb,0,1,0,6,2,8\nc,4,0,1,7,3,9\nd,4,1,1,8,4,6\n";
    scratch.write("x", format!("sample,time,Olfr1,Olfr2,age.1,temp,Dpt\n{rows}"));
    let understood = inspect(&scratch, "x");
    assert_eq!((&understood["features"], &understood["time_problem"]), (&json!(5), &json!(null)));

    // Among many samples, every value of a count recurs.
    let row = |i: usize| format!("s{i},{},{},{},{}.5,{i}\n", i % 2, i / 2 % 12, 17 + i / 2 % 2, i);
    let rows: String = (0..96).map(row).collect();
    scratch.write("x", format!("sample,time,Count,Rounded,conc_lactate,Conc (IL6)\n{rows}"));
    let understood = inspect(&scratch, "x");
    assert_eq!((&understood["features"], &understood["time_problem"]), (&json!(4), &json!(null)));
}

#[test]
fn sheets_give_these_times() {
    let days = "--restarts days";
    for (header, rows, options, times) in [
        ("time,drug", "0, 0,dex 4, 4,dex", "--where drug=NA", &[0.0, 4.0][..]),
        ("time,sex", "0,M 0, 4,M 4,M", "", &[0.0, 0.0, 4.0, 4.0]),
        ("time,group", "0,ZT0 4,ZT4 8,ZT8", "", &[0.0, 4.0, 8.0]),
        ("time", "ZT0.1 ZT0.2 ZT4.1", "--dots replicate", &[0.0, 0.0, 4.0]),
        ("time", "0 0.1 0.3 7.5", "", &[0.0, 0.1, 0.3, 7.5]),
        ("Since(min)", "0 30", "--time-column Since(min) --time-unit hour", &[0.0, 0.5]),
        ("time,time units", "0,min 30,min", "--time-unit hour", &[0.0, 0.5]),
        ("time", "0 12 0 12", days, &[0.0, 12.0, 24.0, 36.0]),
        ("time,diet", "0,a 12,a 0,b 12,b", "--restarts days --where diet=b", &[0.0, 12.0]),
        ("day,time", "2,0 1,0 2,12 1,12", days, &[0.0, 12.0, 24.0, 36.0]),
        ("date,time", "2024-02-28,08:00 2024-03-01,04:00", days, &[8.0, 52.0]),
        ("time,replicate,batch", "0,1,a 0,1,b", "", &[0.0, 0.0]),
        ("time,mouse,diet", "0,1,a 0,1,b", "--pool-conditions", &[0.0, 0.0]),
    ] {
        let understood =
            inspect(&with_sheet(header, rows), format!("x --samples s {options}").trim());
        assert_eq!(field(&understood, "time"), json!(times), "{rows}");
        assert_eq!(understood["time_problem"], json!(null), "{rows}");
    }
}

#[test]
fn technical_replicates_are_merged_on_request() {
    let scratch = Scratch::new();
    for names in ["CT0_1_A,CT0_2_A,CT0_3_B", "0h_rep1_L001,0h_rep1_L002,0h_rep2_L001"] {
        let table = format!("id,{names}\ng,1,2,7\n");
        for (how, values) in
            [("mean", "g\t1.5\t7\n"), ("sum", "g\t3\t7\n"), ("independent", "g\t1\t2\t7\n")]
        {
            let found = convert(&scratch, &table, &format!("--technical {how}")).0;
            assert!(found.ends_with(values), "{found}");
        }
        assert!(problem(&scratch, "x").contains("--technical mean"));
    }
}

#[test]
#[cfg(unix)]
fn a_suggested_filter_is_not_expanded_by_the_shell() {
    let directory = Scratch::new();
    directory.write("x", TABLE);
    let level = "$(echo a) `echo b` it's $HOME!";
    directory.write("s", format!("sample,time,drug\ns1,0,{level}\ns2,0,z\ns3,4,{level}\ns4,4,z\n"));
    let message = problem(&directory, "x --samples s");
    let suggestion = message.split_once("--where ").unwrap().1.split_once(", or").unwrap().0;
    let script = format!("printf %s {suggestion}");
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("drug={level}"));
}

#[test]
fn a_filter_level_must_exist_in_a_table_or_the_sheet() {
    let directory = Scratch::new();
    directory.write("x", "id,s1,s2,s3,s4\ng,1,2,3,4\nh,4,1,3,2\n");
    directory.refuses("inspect x --where sample!=s5", &["\"s5\"", "s1, s2"]);
    directory.refuses("inspect x --where sample=s1,S2", &["\"S2\""]);
    directory.write("s", "run,drug\ns1,a\ns2,a\ns3,b\ns4,b\ns5,c\n");
    directory.run("inspect x --samples s --where sample!=s5 --where drug=a,c");
    directory.refuses("inspect x --samples s --where drug!=run", &["\"run\""]);
    directory.write("y", "id,s1,s2,s3,s4,s5\nk,1,2,3,4,5\n");
    directory.run("matrix x --against y --where sample!=s5 -o m.tsv");
    directory.refuses("matrix x --against y --where sample!=s6 -o n.tsv", &["\"s6\""]);
}
