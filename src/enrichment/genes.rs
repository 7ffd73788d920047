//! From the ids of features to genes. Several sites of a protein, or a transcript and its protein,
//! are one gene: counted apart, they would make any term of theirs look enriched.

use foldhash::HashMap;

use super::Study;
use crate::table::vocabulary::{among, is_missing, key};

/// Whether a column with this header holds gene symbols.
pub fn gives_symbols(header: &str) -> bool {
    const HEADERS: &str = "gene genes genename genenames genesymbol symbol hgncsymbol mgisymbol \
                           externalgenename";
    among(&key(header), HEADERS)
}

/// A resource's genes, by any of their names and in any case.
#[derive(Clone, Debug, Default)]
pub struct Names {
    preferred: Vec<String>,
    /// `None` marks a name of several genes.
    own: HashMap<String, Option<u32>>,
    aliases: HashMap<String, Option<u32>>,
}

impl Names {
    /// The number of the gene called `name`, which is new unless it was added before.
    pub fn add(&mut self, name: &str) -> u32 {
        if let Some(Some(gene)) = self.find(name) {
            return gene;
        }
        let gene = self.preferred.len() as u32;
        self.preferred.push(name.to_owned());
        self.own.insert(name.to_uppercase(), Some(gene));
        gene
    }

    /// Gives a gene another name, which results then use.
    pub fn rename(&mut self, gene: u32, name: &str) {
        name.clone_into(&mut self.preferred[gene as usize]);
        claim(&mut self.own, name, gene);
    }

    /// Gives a gene a name that counts only where it is no gene's own.
    pub fn alias(&mut self, gene: u32, name: &str) {
        claim(&mut self.aliases, name, gene);
    }

    /// Whether some gene has this name.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn find(&self, name: &str) -> Option<Option<u32>> {
        let name = name.to_uppercase();
        self.own.get(&name).or_else(|| self.aliases.get(&name)).copied()
    }

    pub(super) fn examples(&self) -> String {
        self.preferred[..self.preferred.len().min(3)].join(", ")
    }
}

fn claim(names: &mut HashMap<String, Option<u32>>, name: &str, gene: u32) {
    let owner = names.entry(name.to_uppercase()).or_insert(Some(gene));
    *owner = owner.filter(|&owner| owner == gene);
}

/// A study's genes, as one resource tells them apart.
pub(super) struct Genes {
    /// The resource's name for each gene, or else the study's.
    pub names: Vec<String>,
    known: Vec<bool>,
    /// Each feature's gene.
    pub of_feature: Vec<u32>,
    /// Each cluster's different genes, ascending.
    pub of_cluster: Vec<Vec<u32>>,
    /// For each gene of the resource, its number here if it was measured.
    pub of_known: Vec<Option<u32>>,
    /// The features that have no gene of the resource because they could be several.
    pub ambiguous: Vec<usize>,
}

impl Genes {
    pub fn of(study: &Study, names: &Names) -> Self {
        let symbol = |feature: usize| study.symbols.get(feature).map_or("", String::as_str);
        let (mut stems, mut matches, mut ambiguous) = (Vec::new(), Vec::new(), Vec::new());
        // `Per1` is known by its accession if the study also has `Per1|O35973`.
        let mut by_stem: HashMap<String, u32> = HashMap::default();
        for (feature, id) in study.ids.iter().enumerate() {
            let parts = || parts(symbol(feature)).chain(parts(id));
            let stem = parts().next().map_or(id.as_str(), bare);
            let exact =
                [id.as_str()].into_iter().chain(parts().flat_map(|part| [part, bare(part)]));
            let spellings = exact.chain(parts().flat_map(shortened));
            let found: Vec<_> = spellings.filter_map(|name| names.find(name)).collect();
            let gene = found.iter().flatten().next().copied();
            match gene {
                Some(gene) => _ = by_stem.entry(stem.to_uppercase()).or_insert(gene),
                None if !found.is_empty() => ambiguous.push(feature),
                None => {}
            }
            stems.push(stem);
            matches.push(gene);
        }

        let mut genes = Self {
            names: Vec::new(),
            known: Vec::new(),
            of_feature: Vec::new(),
            of_cluster: Vec::new(),
            of_known: vec![None; names.preferred.len()],
            ambiguous,
        };
        let mut unknown: HashMap<String, Option<u32>> = HashMap::default();
        for (stem, known) in stems.into_iter().zip(matches) {
            let known = known.or_else(|| by_stem.get(&stem.to_uppercase()).copied());
            let (slot, name) = match known.map(|known| known as usize) {
                Some(known) => (&mut genes.of_known[known], names.preferred[known].as_str()),
                None => (unknown.entry(stem.to_uppercase()).or_default(), stem),
            };
            genes.of_feature.push(*slot.get_or_insert_with(|| {
                genes.names.push(name.to_owned());
                genes.known.push(known.is_some());
                genes.names.len() as u32 - 1
            }));
        }
        genes.ambiguous.retain(|&feature| !genes.known[genes.of_feature[feature] as usize]);
        for cluster in &study.clusters {
            genes.of_cluster.push(distinct(cluster.features.iter().map(|&f| genes.of_feature[f])));
        }
        genes
    }

    pub fn is_known(&self, gene: u32) -> bool {
        self.known[gene as usize]
    }
}

pub(super) fn distinct(genes: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut genes: Vec<u32> = genes.collect();
    genes.sort_unstable();
    genes.dedup();
    genes
}

/// The names in `Per1|O35973`, `sp|O35973|PER1_MOUSE`, `A;B` or `A /// B`, less a repeat's `#2`.
fn parts(id: &str) -> impl Iterator<Item = &str> {
    let parts = without_number(id, '#').split(['|', ';']).flat_map(|part| part.split("///"));
    let is_name = |part: &&str| !is_missing(part) && !among(part, "sp tr gi ref lcl ---");
    parts.map(str::trim).filter(is_name)
}

/// A name less a modified site, an Ensembl version or a UniProt isoform.
fn bare(name: &str) -> &str {
    let is_site = |&(at, _): &(usize, &str)| match name.as_bytes()[at + 1..] {
        [b'p', residue, b'1'..=b'9', ..] | [residue, b'1'..=b'9', ..] => {
            at > 0 && b"STYKCMRN".contains(&residue)
        }
        _ => false,
    };
    let name =
        name.match_indices(['_', ':', ' ']).find(is_site).map_or(name, |(at, _)| &name[..at]);
    let accession = without_number(name, '-');
    match accession.as_bytes() {
        [b'E', b'N', b'S', ..] => without_number(name, '.'),
        all @ [b'A'..=b'Z', b'0'..=b'9', .., b'0'..=b'9'] if [6, 10].contains(&all.len()) => {
            accession
        }
        _ => name,
    }
}

/// Guesses, which count only if the resource knows them: `PER1_MOUSE`, `AT1G01010.1`.
fn shortened(name: &str) -> [&str; 2] {
    // The number of a probe such as `1000_at` is no Entrez id.
    let stem = name.split('_').next().filter(|stem| stem.parse::<u64>().is_err());
    [without_number(name, '.'), stem.unwrap_or(name)]
}

fn without_number(name: &str, mark: char) -> &str {
    let split = name.rsplit_once(mark).filter(|(_, number)| number.parse::<u32>().is_ok());
    split.map_or(name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn genes(ids: &str, names: &Names) -> Genes {
        let ids = ids.split(',').map(String::from).collect();
        Genes::of(&Study { ids, ..Study::default() }, names)
    }

    #[test]
    fn every_spelling_of_a_gene_is_one_gene() {
        let ids = "Per1,PER1#2,Per1|O35973,Per1|O35973_S557___1,Per1_pT12,O35973-2|Per1,\
                   sp|O35973|PER1_MOUSE,NA|Per1,Per1;Per2,Per1 /// Per2";
        for known in ["PER1", "O35973"] {
            let mut names = Names::default();
            names.add(known);
            assert_eq!(genes(ids, &names).names, [known]);
        }
    }

    #[test]
    fn unknown_genes_merge_by_site_and_version_only() {
        let ids = "A2AUC9_C35_reversible,A2AUC9_C7,ENSG01.9,ENSG01.2,H2-K1,H2-T23,gene_1,gene_2,\
                   Tex19.1,Tex19.2,BTH_S0001";
        let expected = "A2AUC9 ENSG01 H2-K1 H2-T23 gene_1 gene_2 Tex19.1 Tex19.2 BTH_S0001";
        assert_eq!(genes(ids, &Names::default()).names.join(" "), expected);
    }

    #[test]
    fn a_probe_is_not_the_gene_with_its_number() {
        let mut names = Names::default();
        names.add("1000");
        assert_eq!(genes("1000_at,1000", &names).names.len(), 2);
    }

    #[test]
    fn own_names_beat_aliases_and_shared_aliases_match_nothing() {
        let mut names = Names::default();
        let [a, b] = ["A", "B"].map(|name| names.add(name));
        for (gene, alias) in [(a, "B"), (a, "both"), (b, "both"), (a, "old"), (a, "old")] {
            names.alias(gene, alias);
        }
        let found = genes("b,both,old", &names);
        assert_eq!((found.names.join(" "), found.ambiguous), ("B both A".to_owned(), vec![1]));
    }
}
