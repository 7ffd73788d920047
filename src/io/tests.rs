//! Seeded properties of the readers and writers together.

use std::fs;
use std::path::Path;

use ndarray::Array2;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::*;
use crate::random::stream;
use crate::table::{Annotation, Design, Sample, TimeUnit};

fn random_table(seed: u64) -> Table {
    let rng = &mut stream(seed, "table", &[]);
    // Some tables span several blocks.
    let rows = if seed.is_multiple_of(20) { 8000 } else { rng.random_range(1..30) };
    let mut times: Vec<f64> =
        (0..rng.random_range(2..9)).map(|_| rng.random_range(-8..80).into()).collect();
    times.iter_mut().for_each(|time| *time /= 4.0);
    times.sort_by(f64::total_cmp);
    let pieces = ["a", "β", "\"", ",", ";", "\t", " ", "\n", "\r\n", "#", "'", "1", "NA"];
    let mut text = |row: usize| {
        let middle: String =
            (0..rng.random_range(0..5)).map(|_| *pieces.choose(rng).unwrap()).collect();
        format!("g{middle}_{row}")
    };
    let (ids, cells) = ((0..rows).map(&mut text).collect(), (0..rows).map(&mut text).collect());
    let values =
        Array2::from_shape_simple_fn((rows, times.len()), || match rng.random_range(0..9) {
            0 => f64::NAN,
            1 => rng.random_range(0..2000).into(),
            _ => (rng.random::<f64>() - 0.5) * 10_f64.powi(rng.random_range(-30..30)),
        });
    let annotations = vec![Annotation { name: "description".into(), cells }];
    Table { annotations, ..Table::new(ids, Design::at_times(&times), values) }
}

#[test]
fn tables_read_back_as_written() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..100 {
        let table = random_table(seed);
        for name in ["x.tsv", "x.csv", "x.npy"] {
            let path = folder.path().join(name);
            write_values(&path, &table, ValueStyle { exact: true, annotations: true }).unwrap();
            let read = read_table(&path, &ReadOptions::default()).unwrap();
            let same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
            assert_eq!(read.values.dim(), table.values.dim(), "{seed} {name}");
            assert!(read.values.iter().zip(&table.values).all(same), "{seed} {name}");
            if name != "x.npy" {
                assert_eq!((&read.ids, &read.annotations), (&table.ids, &table.annotations));
                assert_eq!(read.design, table.design, "{seed} {name}");
            }
        }
    }
}

#[test]
fn designs_read_back_from_their_sheets() {
    let folder = tempfile::tempdir().unwrap();
    let (path, sheet) = (folder.path().join("x.csv"), folder.path().join("sheet.tsv"));
    for seed in 0..50 {
        let rng = &mut stream(seed, "design", &[]);
        let mut design = random_table(seed + 1).design;
        design.unit = *[None, Some(TimeUnit::Minute), Some(TimeUnit::Day)].choose(rng).unwrap();
        design.conditions = vec!["genotype".into()];
        for (column, sample) in design.samples.iter_mut().enumerate() {
            sample.name = format!("GSM{column}");
            sample.subject = Some(format!("mouse {}", rng.random_range(0..3)));
            sample.batch = rng.random::<bool>().then(|| "b,1".into());
            sample.traits =
                vec![("genotype".into(), ["+/+", "-/-"].choose(rng).unwrap().to_string())];
        }
        let pool = Sample { name: "mix".into(), is_pool: true, replicate: 1, ..Sample::default() };
        design.samples.push(pool);
        write_sheet(&sheet, &design).unwrap();
        let mut names: Vec<&str> = design.samples.iter().map(|sample| &*sample.name).collect();
        names.shuffle(rng);
        fs::write(&path, format!("id,{}\ng{}\n", names.join(","), ",1".repeat(names.len())))
            .unwrap();
        let options = ReadOptions {
            samples: Some(sheet.clone()),
            technical: Some(super::Technical::Independent),
            ..ReadOptions::default()
        };
        assert_eq!(read_table(&path, &options).unwrap().design, design, "{seed}");
    }
}

#[test]
fn damaged_text_gives_a_sound_table_or_a_refusal() {
    let samples = [
        "id,about,ZT0_rep1,ZT0_rep2,4.5h\na,\"x, y\",1.5,NA,3\nb,z,4,5,6e2\na,,7,8,9\n",
        "# note\nseries;time;G1;G2\r\n1;08:30;1,5;2\r\n1;12:00;3;4\r\n",
        "#1.3\n1\t2\t1\t1\nid\tsymbol\ts1\ts2\ntime\tna\t8\t2\np\tA\t1\t-666\n",
        "!Sample_title\tZT0\n!series_matrix_table_begin\nID_REF\tGSM1\np\t1\n!series_matrix_table_end\n",
        "Protein IDs\tIntensity 0h\tReverse\nP1\t0\t\nP2\t3\t+\n",
        "\"source\" \"target\" \"w\"\na b 1\nb c 2.5\n",
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    let rng = &mut stream(0, "damage", &[]);
    for _ in 0..3000 {
        let mut bytes = samples.choose(rng).unwrap().as_bytes().to_vec();
        for _ in 0..rng.random_range(1..5) {
            let donor = samples.choose(rng).unwrap().as_bytes();
            let [to, from] = [&bytes[..], donor].map(|text| {
                let start = rng.random_range(0..=text.len());
                start..text.len().min(start + rng.random_range(0..6))
            });
            bytes.splice(to, donor[from].iter().copied());
        }
        fs::write(&path, &bytes).unwrap();
        let options = ReadOptions::default();
        if let Ok(table) = read_table(&path, &options) {
            let ids: std::collections::HashSet<_> = table.ids.iter().collect();
            assert_eq!(table.values.dim(), (ids.len(), table.design.samples.len()));
        }
        if let Ok(edges) = read_edges(&path, rng.random(), &options) {
            assert!(
                edges.pairs.as_flattened().iter().all(|&node| (node as usize) < edges.ids.len())
            );
        }
    }
}

fn edges(folder: &Path, text: &str, weighted: bool) -> Result<String> {
    fs::write(folder.join("e"), text).unwrap();
    let EdgeList { ids, pairs, weights } =
        read_edges(&folder.join("e"), weighted, &ReadOptions::default())?;
    let weights = weights.map_or(String::new(), |weights| format!(" {weights:?}"));
    Ok(format!("{} {pairs:?}{weights}", ids.join("|")))
}

#[test]
fn an_edge_list_keeps_its_first_edge_and_drops_its_header() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str, weighted| edges(folder.path(), text, weighted).expect(text);
    let expected = "a|a long name|c [[0, 1], [1, 2]]";
    for header in
        ["", "source,target\n", "# a note\nfromNode,toNode\n", "#x,y\n", "Gene1,Gene2\r\n"]
    {
        assert_eq!(read(&format!("{header}a,a long name\n\n\"a long name\",c"), false), expected);
    }
    assert_eq!(read("gene1 gene2\ngene3 gene1\n", false), "gene1|gene2|gene3 [[0, 1], [2, 0]]");
    assert_eq!(read("left\tright\n10\t2\n", false), "10|2 [[0, 1]]");
    assert_eq!(read("p;q;r\na;b;0,5\n", true), "a|b [[0, 1]] [0.5]");
    assert_eq!(read("a,b,2\nc,d,0\n", true), "a|b|c|d [[0, 1], [2, 3]] [2.0, 0.0]");
    assert_eq!(read(",p,q\n0,a,b\n1,b,a\n", false), "a|b [[0, 1], [1, 0]]");
    assert_eq!(read("from,to,type\na,b,\nb,c,+\n", false), "a|b|c [[0, 1], [1, 2]]");
}

#[test]
fn a_faulty_edge_list_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let faults = [
        ("from,to,w\na,b,1\nb,c,-1\n", "line 3: the weight \"-1\""),
        ("from,to,w\na,b,NA\n", "line 2: the weight \"NA\""),
        ("from,to\na,b\n", "no third column"),
        ("from,to,w\na,b,1\nc\nd,e,1\n", "line 3"),
        ("from,to,w\na,,1\n", "line 2 lacks"),
        ("from,to,w\n", "no edges"),
        ("id,source,target\n1,a,b\n", "first two columns"),
    ];
    for (text, clue) in faults {
        let message = edges(folder.path(), text, true).expect_err(text).to_string();
        assert!(message.contains(clue), "{message}");
    }
    let unclear = edges(folder.path(), "Left side,Right side\nPER,CRY\n", false).unwrap_err();
    assert!(unclear.to_string().contains("header or an edge"));
}
