use std::io::{Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use scmimic::{Control, Error, Model, Plan, Request};

use crate::common::known_model;

#[test]
fn every_truncation_and_changed_byte_is_noticed() {
    let (model, bytes) = (known_model(), known_model().to_bytes().unwrap());
    assert_eq!(Model::from_reader(&bytes[..]).unwrap(), model);
    for at in 0..bytes.len() {
        assert!(matches!(Model::from_reader(&bytes[..at]), Err(Error::Format(_))), "cut at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        // A few bytes of the gzip header mean nothing.
        assert!(Model::from_reader(&changed[..]).ok().is_none_or(|opened| opened == model), "byte {at}");
    }
}

#[test]
fn a_changed_encoding_with_a_good_checksum_is_refused_or_can_be_simulated() {
    let bytes = known_model().to_bytes().unwrap();
    let mut encoding = Vec::new();
    GzDecoder::new(&bytes[12..]).read_to_end(&mut encoding).unwrap();
    let (mut random, control) = (Xoshiro256PlusPlus::seed_from_u64(0), Control::with_threads(1));
    let mut opened = 0;
    for _ in 0..5_000 {
        let mut changed = encoding.clone();
        changed[random.random_range(0..encoding.len())] = random.random();
        let mut packed = GzEncoder::new(bytes[..12].to_vec(), flate2::Compression::none());
        packed.write_all(&changed).unwrap();
        if let Ok(model) = Model::from_reader(&packed.finish().unwrap()[..]) {
            opened += 1;
            let block = Plan::new(&model, &Request::cells(20), 0, &control).and_then(|plan| plan.block(0));
            assert!(matches!(block, Ok(_) | Err(Error::Invalid(_))));
        }
    }
    assert!((100..2_500).contains(&opened), "{opened}");
}

#[test]
fn an_edit_that_breaks_a_parameter_names_the_gene() {
    let error = known_model().edit(|model| {
        model.cell_types[1].genes[2].marginal.theta = f64::NAN;
        Ok(())
    });
    assert!(error.unwrap_err().to_string().starts_with("gene \"g2\" in cell type \"B\""));
}
