//! Changes that keep MessagePack well formed, and so reach the validator and the sampler.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use rmpv::Value;

const FLOATS: [f64; 12] = [0.0, 1.0, -1.0, 1e-300, 1e-40, 1e-6, 20.0, 1e15, 3e38, 1e308, f64::INFINITY, f64::NAN];
const INTEGERS: [u64; 7] = [0, 1, 2, 1 << 16, (1 << 31) - 1, (1 << 32) - 1, u64::MAX];

/// `None` unless the encoding is that of a map.
pub fn one_value(mut encoding: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut root = rmpv::decode::read_value(&mut encoding).ok().filter(Value::is_map)?;
    change(&mut root, &mut Random::seed_from_u64(seed.into()));
    let mut changed = Vec::new();
    rmpv::encode::write_value(&mut changed, &root).ok()?;
    Some(changed)
}

fn change(value: &mut Value, random: &mut Random) {
    match value {
        _ if random.random_ratio(1, 50) => *value = Value::Nil,
        Value::Map(fields) if !fields.is_empty() => change(&mut pick(fields, random).1, random),
        Value::Array(items) if !items.is_empty() => match random.random_range(0..12) {
            0 => items.truncate(random.random_range(0..items.len())),
            1 => items.push(items[random.random_range(0..items.len())].clone()),
            2 => {
                let same = random.clone();
                items.iter_mut().for_each(|item| change(item, &mut same.clone()));
            }
            _ => change(pick(items, random), random),
        },
        Value::F32(_) | Value::F64(_) => *value = float(value.as_f64().unwrap_or_default(), random).into(),
        Value::Integer(old) if random.random() => *value = (old.as_u64().unwrap_or_default() ^ 1).into(),
        Value::Integer(_) | Value::Nil => *value = (*pick(&mut { INTEGERS }, random)).into(),
        Value::Boolean(old) => *old = !*old,
        Value::String(_) => *value = (*pick(&mut ["", "condition", "de", "scdesign", "spatial"], random)).into(),
        _ => {}
    }
}

fn float(old: f64, random: &mut Random) -> f64 {
    if random.random() { *pick(&mut { FLOATS }, random) } else { old * 10_f64.powf(random.random_range(-4.0..4.0)) }
}

fn pick<'a, T>(items: &'a mut [T], random: &mut Random) -> &'a mut T {
    &mut items[random.random_range(0..items.len())]
}
