//! What `make fuzz` has found, each as the smallest change to a sound model.

use scmimic::Model;

use crate::common::known_model;

#[test]
fn a_library_size_that_is_no_amount_is_refused() {
    for size in [f64::NAN, f64::INFINITY, -1.0] {
        let (mut of_pilot, mut of_type) = ((*known_model()).clone(), (*known_model()).clone());
        (of_pilot.library_size, of_type.cell_types[1].library_size) = (size, size);
        for parameters in [of_pilot, of_type] {
            assert!(Model::new(parameters).unwrap_err().to_string().contains("library sizes"), "{size}");
        }
    }
}
