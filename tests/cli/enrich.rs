//! `enrich`, on gene sets and networks with planted answers.

use std::fmt::Write;

use crate::scratch::Scratch;

fn genes(numbers: impl IntoIterator<Item = usize>) -> String {
    Vec::from_iter(numbers.into_iter().map(|gene| format!("G{gene}"))).join("\t")
}

/// 200 genes. Clusters 1 and 2 have 20 each, and the rest have none.
fn study(id: impl Fn(usize) -> Vec<String>) -> Scratch {
    let (scratch, mut table) = (Scratch::new(), "id\tcluster\n".to_owned());
    for gene in 0..200 {
        let cluster = if gene < 40 { gene / 20 + 1 } else { 0 };
        id(gene).iter().for_each(|id| writeln!(table, "{id}\t{cluster}").unwrap());
    }
    scratch.write("c.tsv", table);
    let planted = genes((0..10).chain(100..105).chain(900..950));
    scratch.write("s.gmt", format!("a \"set\"\t\t{planted}\tG0\nother\tNA\t{}\n", genes(150..170)));
    scratch
}

fn plain(gene: usize) -> Vec<String> {
    vec![format!("G{gene}")]
}

#[test]
fn symbols_come_from_whichever_column_has_them() {
    let (scratch, mut table) = (study(plain), "id\tcluster\tgene\tGene names\n".to_owned());
    for gene in 0..200 {
        let cluster = gene / 20 + 1;
        writeln!(table, "t{gene}\t{cluster}\tG{gene}\tNA\np{gene}\t{cluster}\tNA\tG{gene}")
            .unwrap();
    }
    scratch.write("c.tsv", table);
    let notes = scratch.run("enrich c.tsv --gene-sets s.gmt -o out").stderr;
    assert!(notes.contains("the background is 200 genes"), "{notes}");
}

#[test]
fn a_gene_counts_once_however_it_is_measured() {
    let sites = |gene| {
        ["g{}", "g{}|P{}_S12", "G{}_T7"].map(|id| id.replace("{}", &format!("{gene}"))).into()
    };
    for scratch in [study(plain), study(sites)] {
        let notes = scratch.run("enrich c.tsv --gene-sets s.gmt -o out").stderr;
        assert!(notes.contains("(17%); the background is 200 genes"), "{notes}");
        let sizes = ["cluster", "overlap", "term_size", "cluster_size"];
        assert_eq!(
            sizes.map(|name| scratch.numbers("out/terms.tsv", name)),
            [[1.0], [10.0], [15.0], [20.0]]
        );
        // SciPy's hypergeom.sf(9, 200, 15, 20). Two terms in two clusters are four tests.
        let [p, q] = ["p_value", "q_value"].map(|name| scratch.numbers("out/terms.tsv", name)[0]);
        assert!((p / 1.92966927e-08 - 1.0).abs() < 1e-6 && (q / p - 4.0).abs() < 1e-5, "{p} {q}");
        assert!(scratch.read("out/figures/enrichment.svg").contains("a &quot;set&quot;"));
    }
}

#[test]
fn gene_sets_are_read_as_they_are_saved() {
    let scratch = study(plain);
    scratch.run("enrich c.tsv --gene-sets s.gmt -o clean");
    let clean = scratch.read("s.gmt");
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\t\t\r\n")),
        format!("My sets of genes\n\n{}", clean.replace("a \"set\"", "\"a \"\"set\"\"\"")),
        clean.replace("\tG3\t", "\t G3,1.0 \t").replace('\n', "\r"),
    ];
    for text in saved {
        scratch.write("s.gmt", &text);
        scratch.run("enrich c.tsv --gene-sets s.gmt -o out --force");
        assert_eq!(scratch.read("out/terms.tsv"), scratch.read("clean/terms.tsv"), "{text}");
    }
}

#[test]
fn what_cannot_be_tested_is_refused_with_its_cause() {
    let scratch = study(plain);
    scratch.refuses("enrich c.tsv -o out", &["--gene-sets"]);
    scratch.refuses("enrich c.tsv --gene-sets s.gmt --column k -o out", &["c.tsv", "id, cluster"]);
    scratch.refuses("enrich c.tsv --string-links s.gmt -o out", &["s.gmt", "protein1"]);
    scratch.write("commas.gmt", "set,,G1,G2,G3\n");
    scratch.refuses("enrich c.tsv --gene-sets commas.gmt -o out", &["commas.gmt", "tabs"]);
    scratch.write("entrez.gmt", "set\t\t5187\t8864\n");
    scratch.refuses("enrich c.tsv --gene-sets entrez.gmt -o out", &["G0", "5187"]);
    scratch.write("links", "protein1 protein2 combined_score\n1.a 1.b high\n");
    scratch.refuses("enrich c.tsv --string-links links -o out", &["line 2", "high"]);
    assert!(!scratch.path("out").exists());
}

#[test]
fn only_members_are_tested_and_unexpressed_rows_are_no_background() {
    let (scratch, mut table) = (study(plain), "id,cluster,member,status\n".to_owned());
    for gene in 0..200 {
        let status = if gene < 180 { "ok" } else { "unexpressed" };
        writeln!(table, "G{gene},{},{},{status}", u8::from(gene < 20), gene < 6).unwrap();
    }
    scratch.write("c.tsv", table);
    for (option, size) in [("", 6.0), ("--whole-clusters", 20.0)] {
        let printed =
            scratch.run(&format!("enrich c.tsv --gene-sets s.gmt -o out --force {option}"));
        assert!(printed.stderr.contains("the background is 180 genes"));
        assert_eq!(scratch.numbers("out/terms.tsv", "cluster_size"), [size]);
    }
}

/// Cluster 1 is a complex of proteins with few partners. Cluster 2 is hubs, which are linked more
/// densely still, but no more than other hubs are.
#[test]
fn a_complex_is_found_and_hubs_are_not() {
    let scratch = study(plain);
    let mut info = "#string_protein_id\tpreferred_name\tprotein_size\tannotation\n".to_owned();
    let mut terms = "#string_protein_id\tcategory\tterm\tdescription\n".to_owned();
    let mut links = "protein1 protein2 coexpression combined_score\n".to_owned();
    for a in 0..200_usize {
        writeln!(info, "1.P{a}\tg{a}\t100\t\"unclosed; 5' end").unwrap();
        writeln!(terms, "1.P{a}\tProcess\tGO:{}\tprocess {}", a / 20, a / 20).unwrap();
        for b in (0..200).filter(|&b| b != a) {
            let both = |range: std::ops::Range<usize>| range.contains(&a) && range.contains(&b);
            let is_chain = (both(0..20) || both(80..200)) && a.abs_diff(b) <= 2;
            if is_chain || both(20..80) {
                writeln!(links, "1.P{a} 1.P{b} 0 900").unwrap();
            } else if both(0..20) {
                writeln!(links, "1.P{a} 1.P{b} 800 810").unwrap();
            }
        }
    }
    [("info", info), ("terms", terms), ("links", links)]
        .iter()
        .for_each(|(name, text)| scratch.write(name, text));
    let command = "enrich c.tsv --string-info info --string-terms terms --string-links links";
    scratch.run(&format!("{command} -o out"));
    let column = |name| scratch.numbers("out/interactions.tsv", name);
    assert_eq!((column("observed"), column("p_value")), (vec![37.0, 190.0], vec![1e-4, 1.0]));
    // A set has 16 of the 132 proteins of degree 4, and 4 of the 8 at the chains' ends. There are
    // 258 links among the first, 4 among the second and 12 between. The standard error is 0.02.
    let expected = 258.0 * 240.0 / 17_292.0 + 4.0 * 12.0 / 56.0 + 12.0 * 0.5 * 16.0 / 132.0;
    assert!((column("expected")[0] - expected).abs() < 0.08);
    assert_eq!(scratch.column("out/subnetworks.tsv", "source").len(), 37 + 190);
    assert_eq!(scratch.column("out/terms.tsv", "description"), ["process 0", "process 1"]);
    scratch.run(&format!("{command} -o one --threads 1"));
    assert_eq!(scratch.read("out/interactions.tsv"), scratch.read("one/interactions.tsv"));
}
