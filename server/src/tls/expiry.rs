//! Reads when a certificate expires.

use yasna::parse_der;

/// The tag of a certificate's optional first field, its version.
const VERSION: u8 = 0xA0;

/// The `notAfter` of a certificate in DER form, as RFC 5280 lays it out.
pub fn of(certificate: &[u8]) -> Option<u64> {
    let signed = members(members(certificate)?.first()?)?;
    let mut fields = signed.iter().skip_while(|field| field[0] == VERSION);
    // After the serial number, the algorithm and the issuer.
    let end = members(fields.nth(3)?)?.pop()?;
    let time = parse_der(&end, |reader| Ok(*reader.read_utctime()?.datetime())).or_else(|_| {
        parse_der(&end, |reader| {
            Ok(*reader.read_generalized_time()?.datetime())
        })
    });
    time.ok()?.unix_timestamp().try_into().ok()
}

fn members(sequence: &[u8]) -> Option<Vec<Vec<u8>>> {
    parse_der(sequence, |reader| {
        reader.collect_sequence_of(|member| member.read_der())
    })
    .ok()
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair};
    use time::OffsetDateTime;

    #[test]
    fn both_forms_of_a_date_are_read() {
        // Dates from 2050 on have the longer form.
        for end in [1_900_000_000, 2_900_000_000_u64] {
            let mut params = CertificateParams::default();
            params.not_after = OffsetDateTime::from_unix_timestamp(end.cast_signed()).unwrap();
            let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
            assert_eq!(super::of(certificate.der()), Some(end));
            assert_eq!(super::of(&certificate.der()[..40]), None);
        }
    }
}
