//! Designs from names as people write them.

use super::*;

fn design(names: &str, hints: TimeHints) -> Design {
    Design::from_names(&names.split('|').map(str::to_owned).collect::<Vec<_>>(), hints)
}

/// Each sample as `time/replicate`.
fn spelled(design: &Design) -> String {
    let sample = |s: &Sample| format!("{}/{}", s.time.unwrap_or(f64::NAN), s.replicate);
    design.samples.iter().map(sample).collect::<Vec<_>>().join(" ")
}

#[test]
fn usual_names_give_times_and_replicates() {
    let cases = [
        ("0|4|44", "0/1 4/1 44/1"),
        ("2|2|4|4", "2/1 2/2 4/1 4/2"),
        ("0|0.5|1|1.5", "0/1 0.5/1 1/1 1.5/1"),
        ("0,5|1E+01|-2", "0.5/1 10/1 -2/1"),
        ("CT2.1|CT2.2|CT4.1|CT4.2|CT4.3", "2/1 2/2 4/1 4/2 4/3"),
        ("TP18.1|TP20.1|TP22.1", "18/1 20/1 22/1"),
        ("X2|X2.1|X4|X4.1", "2/1 2/2 4/1 4/2"),
        ("X0h|X0h.1|X4h|X4h.1", "0/1 0/2 4/1 4/2"),
        ("CT0.Rep2|ct0.rep1|CT4.Rep1", "0/2 0/1 4/1"),
        ("rep_1_ZT02|rep_3_ZT02|rep_1_ZT06", "2/1 2/3 6/1"),
        ("D14_Rep1|D1_Rep1", "14/1 1/1"),
        ("02_1|02_2|04_1|04_2", "2/1 2/2 4/1 4/2"),
        ("0.1_1|0.2_1|1.1_1", "0.1/1 0.2/1 1.1/1"),
        ("CT0_1_A|CT0_2_B|CT4_3_A|CT4_4_B", "0/1 0/2 4/1 4/2"),
        ("ZT0_B|ZT0_A|ZT4_D|ZT4_C|ZT8_A", "0/2 0/1 4/4 4/3 8/1"),
        ("0D|0C|0B|0A|4A|4D", "0/4 0/3 0/2 0/1 4/1 4/4"),
        ("0|30min|2 h|1d", "0/1 0.5/1 2/1 24/1"),
        ("liver_0.5h_1|liver_0.5h_2|liver_1h_1", "0.5/1 0.5/2 1/1"),
        ("X1913_d0|X77_d0|X77_d3|X1913_d3", "0/1 0/2 3/2 3/1"),
        ("ZT-2|ZT0|ZT2", "-2/1 0/1 2/1"),
        ("ZT-2|ZT-6", "2/1 6/1"),
        ("a-2h|a-4h", "2/1 4/1"),
        ("liverZT4_S1|liverZT4_S2|liverZT8_S3", "4/1 4/2 8/1"),
        ("8wk_ZT0|8wk_ZT4", "0/1 4/1"),
        ("8:00 AM|12:30 PM|4:00 PM", "8/1 12.5/1 16/1"),
        ("0m|15m|2h", "0/1 0.25/1 2/1"),
        ("4h1|4h2|8h1|8h2", "4/1 4/2 8/1 8/2"),
        ("ZT0_1|ZT0_3|ZT4_1|ZT4_3", "0/1 0/3 4/1 4/3"),
        ("rep2-ZT0|rep1-ZT0|rep1-ZT4", "0/2 0/1 4/1"),
        ("0|24|48|0|24|48", "0/1 24/1 48/1 0/2 24/2 48/2"),
    ];
    for (names, expected) in cases {
        let design = design(names, TimeHints::default());
        assert_eq!(spelled(&design), expected, "{names}");
        assert!(design.time_points().is_ok(), "{names}: {:?}", design.time_points());
    }
}

#[test]
fn doubtful_names_are_refused_with_the_way_out() {
    let tenths = (0..=11).map(|tenth| (f64::from(tenth) / 10.0).to_string()).collect::<Vec<_>>();
    let cases = [
        ("GSM968833|GSM968834", "--samples"),
        ("g0|g1", "--samples"),
        ("sample_01|sample_02", "--samples"),
        ("A_rep1|A_rep2", "--samples"),
        ("X.1|X0|X1", "--samples"),
        ("2024-03-01|2024-03-02", "--samples"),
        ("control|1h|2h", "control"),
        ("day1_ZT0|day1_ZT12|day2_ZT0", "more than one time"),
        (&tenths.join("|"), "--dots"),
        ("0|0.1|1|10", "--dots"),
        ("TP2.1|TP2.3|TP4.1|TP4.2", "--dots"),
        ("X08.00|X08.30|X09.00", "--dots"),
        ("ZT2|ZT14|ZT2|ZT14", "--restarts"),
        ("ZT2|ZT14|ZT2.1|ZT14.1", "--restarts"),
        ("WT_ZT0|KO_ZT0|WT_ZT4|KO_ZT4", "condition=KO"),
        ("WT_0h|KO_0h", "condition=KO"),
        ("ZT0_WT1|ZT0_WT2|ZT0_KO1|ZT4_WT1|ZT4_KO1", "condition=KO"),
        ("WT1_ZT0|WT2_ZT0|KO1_ZT0|KO2_ZT0|WT3_ZT4|KO3_ZT4", "condition=KO"),
        ("ZT0_M|ZT0_F|ZT4_M|ZT4_F", "condition=F"),
        ("ZT0_+/+|ZT0_-/-|ZT4_+/+|ZT4_-/-", "(+/+, -/-)"),
        ("ZT0+|ZT0-|ZT4+|ZT4-", "(+, -)"),
        ("0h_0|0h_10|4h_0|4h_10", "condition=0"),
        ("ZT0_22|ZT0_37|ZT4_22|ZT4_37", "condition=22"),
        ("1_0|1_4|1_8|2_0|2_4|2_8", "either number"),
        ("0h|0h30|1h|1h30", "0h30"),
        ("0h|0p5h|1h", "0p5"),
        ("ZT0|ZT0p5|ZT1", "0p5"),
        ("0m|15m|30m", "--time-unit"),
        ("0800|1200|0000", "clock time"),
        ("dose1_0h|dose10_0h|dose1_4h", "condition=dose1"),
    ];
    for (names, clue) in cases {
        let message = design(names, TimeHints::default()).time_points().expect_err(names);
        assert!(message.to_string().contains(clue), "{names}: {message}");
    }
}

#[test]
fn hints_settle_a_doubt() {
    let dots = |dots| spelled(&design("2.1|2.3|4.1", TimeHints { dots, ..TimeHints::default() }));
    assert_eq!(dots(Some(Dots::Replicate)), "2/1 2/3 4/1");
    assert_eq!(dots(Some(Dots::Decimal)), "2.1/1 2.3/1 4.1/1");
    let restarts = |restarts| {
        spelled(&design("2|14|2.1|14.1", TimeHints { restarts, ..TimeHints::default() }))
    };
    assert_eq!(restarts(Some(Restarts::Days)), "2/1 14/1 26/1 38/1");
    assert_eq!(restarts(Some(Restarts::Replicates)), "2/1 14/1 2/2 14/2");
}

#[test]
fn pools_have_a_batch_and_no_time() {
    let design = design("pool_02|4min|2min", TimeHints::default());
    assert_eq!((design.samples[0].batch.as_deref(), design.order()), (Some("2"), vec![2, 1, 0]));
    assert_eq!(design.time_points().unwrap().len(), 2);
    assert_eq!(design.hours_per_unit(), 1.0 / 60.0);
}
