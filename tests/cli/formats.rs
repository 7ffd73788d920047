//! The tables of particular tools. `tests/data/make_inputs.py` writes the binary ones.

use std::io::Read;

use serde_json::json;

use crate::inputs::{convert, field, inspect};
use crate::scratch::Scratch;

#[test]
fn feature_counts_loses_its_paths_and_lengths() {
    let table = "# Program:featureCounts v2.0.6; Command:\"featureCounts\" \"-a\"\n\
        Geneid\tChr\tStart\tEnd\tStrand\tLength\tbam/ZT4.bam\tbam/ZT0_Aligned.out.bam\n\
        g1\t1;1\t5;90\t70;200\t+;+\t177\t0\t9\ng2\tX\t5\t70\t-\t66\t3\t0\n";
    assert_eq!(convert(&Scratch::new(), table, "").0, "id\tZT0\tZT4\ng1\t9\t0\ng2\t0\t3\n");
}

#[test]
fn gct_gives_its_annotations_and_is_held_to_its_counts() {
    let scratch = Scratch::new();
    let old = "#1.2\n1\t2\nName\tDescription\ts1\ts2\ng\t7\t1\t2\n";
    assert_eq!(convert(&scratch, old, "").0, "id\ts1\ts2\ng\t1\t2\n");
    let new = "#1.3\n2\t2\t1\t1\nid\tsymbol\ts1\ts2\ntime\tna\t8\t2\np\tA\t1\t-666\nq\tB\t3\t4\n";
    let values = convert(&scratch, new, "--keep-annotations").0;
    assert_eq!(values, "id\tsymbol\ts2\ts1\np\tA\tNA\t1\nq\tB\t4\t3\n");
    scratch.write("x", new.replace("q\tB\t3\t4\n", ""));
    scratch.refuses("inspect x", &["declares 2 rows"]);
}

#[test]
fn a_series_matrix_has_times_in_its_characteristics_or_titles() {
    let scratch = Scratch::new();
    let start =
        "!Series_title\t\"Liver\"\n\n!Sample_title\t\"liver ZT 8 rep1\"\t\"liver ZT 2 rep1\"\n";
    let keys = "!Sample_characteristics_ch1\t\"time point: 30min\"\t\"sex: male\"\n\
                !Sample_characteristics_ch1\t\"\"\t\"time point: 1h\"\n";
    let header = "!series_matrix_table_begin\n\"ID_REF\"\t\"GSM1\"\t\"GSM2\"\n";
    let (row, end) = ("\"1_at\"\t1.5\tnull\n", "!series_matrix_table_end\n");
    let values = convert(&scratch, [start, header, row, end].concat(), "").0;
    assert_eq!(values, "id\tGSM2\tGSM1\n1_at\tNA\t1.5\n");
    scratch.write("x", [start, keys, header, row, end].concat());
    assert_eq!(field(&inspect(&scratch, "x"), "time"), json!([0.5, 1.0]));
    scratch.write("x", [start, header, end].concat());
    scratch.refuses("inspect x", &["supplementary"]);
}

#[test]
fn protein_groups_give_one_quantity_with_zeros_missing() {
    let scratch = Scratch::new();
    let table = "Protein IDs\tGene names\tPeptides\tIntensity\tIntensity 0h\tIntensity 4h\t\
        LFQ intensity 0h\tLFQ intensity 4h\tReverse\tPotential contaminant\tid\n\
        CON__X\t\t1\t2\t1\t1\t1\t1\t\t+\t0\nP1;P2\tA;B\t3\t30\t10\t20\t0\t7\t\t\t1\n";
    for table in [
        table.to_owned(),
        table.replace(' ', "."),
        table.to_uppercase().replace("0H", "0h").replace("4H", "4h"),
    ] {
        assert_eq!(convert(&scratch, &table, "").0, "id\t0h\t4h\nP1;P2\tNA\t7\n");
        assert_eq!(
            convert(&scratch, &table, "--matrix intensity").0,
            "id\t0h\t4h\nP1;P2\t10\t20\n"
        );
    }
    scratch.refuses("inspect x --matrix iBAQ", &["LFQ intensity, Intensity"]);
}

#[test]
fn a_long_table_is_spread_out() {
    let scratch = Scratch::new();
    let table = "gene,symbol,library,time,rep,tpm\na,A,L2,4,1,1\nb,B,L2,4,1,2\na,A,L1,0,1,3\n";
    let by_name = convert(&scratch, table, "--long gene,library,tpm --keep-annotations").0;
    assert_eq!(by_name, "id\tsymbol\tL1\tL2\na\tA\t3\t1\nb\tB\tNA\t2\n");
    let by_time = convert(&scratch, table, "--long gene,time,rep,tpm").0;
    assert_eq!(by_time, "id\tt0_rep1\tt4_rep1\na\t3\t1\nb\tNA\t2\n");
    scratch.refuses("inspect x --long gene,rep,tpm", &["line 4", "second value"]);
    let shuffled = "id,sample,x\na,0h,1\nb,4h,2\nc,8h,3\na,8h,NA\nc,0h,5\nb,8h,6\n";
    let expected = "id\t0h\t4h\t8h\na\t1\tNA\tNA\nb\tNA\t2\t6\nc\t5\tNA\t3\n";
    assert_eq!(convert(&scratch, shuffled, "--long id,sample,x").0, expected);
    let with_total = format!("{shuffled}Total,,17\n");
    assert_eq!(convert(&scratch, with_total, "--long id,sample,x").0, expected);
    scratch.write("x", format!("{shuffled}a,8h,7\n"));
    scratch.refuses("inspect x --long id,sample,x", &["line 8", "second value"]);
}

#[test]
fn samples_in_rows_keep_their_series() {
    let scratch = Scratch::new();
    let table = "series,time,G1,ct\n1,0,1,2\n1,50,3,4\n2,0,5,6\n2,50,7,8\n";
    let expected =
        "id\tseries1_t0\tseries2_t0\tseries1_t50\tseries2_t50\nG1\t1\t5\t3\t7\nct\t2\t6\t4\t8\n";
    assert_eq!(convert(&scratch, table, "").0, expected);
    for file in ["x", "out.tsv"] {
        assert_eq!(field(&inspect(&scratch, file), "subject"), json!(["1", "2", "1", "2"]));
    }
    assert_eq!(convert(&scratch, "time_points,G1\n0,1\n5,2\n", "").0, "id\tt0\tt5\nG1\t1\t2\n");
    assert_eq!(convert(&scratch, "id,0,4\nT1,1,2\n", "").0, "id\t0\t4\nT1\t1\t2\n");
    let with_total = convert(&scratch, "sample,time,G1\n,h,\na,0,1\nb,5,2\nTotal,5,3\n", "").0;
    assert_eq!(with_total, "id\ta\tb\nG1\t1\t2\n");
    let untimed = convert(&scratch, "id,G1,G2\nann,1,2\n", "--samples-in rows").0;
    assert_eq!(untimed, "id\tann\nG1\t1\nG2\t2\n");
}

#[test]
fn a_workbook_is_read_like_text() {
    let scratch = Scratch::new();
    let (values, said) = convert(&scratch, include_bytes!("../data/small.xlsx"), "--matrix liver");
    let expected =
        "id\t08:00:00\t12:30:00\t16:00:00\n\"5\"\" end\"\t1.5\tNA\t1e-7\n2024-09-02\t2\tNA\tNA\n";
    assert_eq!(values, expected);
    assert!(said.contains("dates"), "{said}");
    scratch.refuses("inspect x", &["are \"Liver\", \"Kidney\";", "--matrix"]);
}

#[test]
fn anndata_is_read_dense_or_sparse() {
    let scratch = Scratch::new();
    let packed = include_bytes!("../data/small.h5ad.gz");
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
    let expected = "id\tsymbol\tb\td\ta\tc\ng1\tPer1\t0\t0\t1.5\t4\ng2\tCry1\t0\t7\t0\t5\n\
                    g3\tMüller\t-2\t8.25\t3\t0\n";
    assert_eq!(convert(&scratch, packed, "--keep-annotations").0, expected);
    for layer in ["X", "csr", "csc"] {
        assert_eq!(
            convert(&scratch, &plain, &format!("--keep-annotations --matrix {layer}")).0,
            expected
        );
    }
    assert!(convert(&scratch, &plain, "--matrix counts").0.contains("g1\t0\t0\t1\t1\n"));
    let understood = inspect(&scratch, "x");
    assert_eq!(field(&understood, "time"), json!([4.0, 4.0, 12.0, 12.0]));
    let traits = field(&understood, "traits");
    assert_eq!((&traits[0], &traits[1]["age"]), (&json!({"fasted": "TRUE"}), &json!("7")));
    scratch.refuses("inspect x --matrix raw", &["csr"]);
}

#[test]
fn numpy_arrays_of_any_type_and_order_are_read() {
    let scratch = Scratch::new();
    let npy = |dtype: &str, fortran: &str, data: &[u8]| {
        let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': (2, 2)}}");
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
    };
    let arrays = [
        npy("<f4", "False", [1_f32, -2.0, 3.0, 4.0].map(f32::to_le_bytes).as_flattened()),
        npy(">i8", "True", [1_i64, 3, -2, 4].map(i64::to_be_bytes).as_flattened()),
        npy("<f2", "False", &[0, 0x3c, 0, 0xc0, 0, 0x42, 0, 0x44]),
        npy("|i1", "False", &[1, 254, 3, 4]),
    ];
    let expected = "id\t0\t1\n0\t1\t-2\n1\t3\t4\n";
    for array in arrays {
        assert_eq!(convert(&scratch, array, "").0, expected);
    }
    scratch.run("convert x -o again.npy");
    assert_eq!(
        convert(&scratch, std::fs::read(scratch.path("again.npy")).unwrap(), "").0,
        expected
    );
    scratch.write("x", npy("<f8", "False", &[0; 31]));
    scratch.refuses("inspect x", &["cut off"]);
}
