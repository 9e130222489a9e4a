use super::*;

#[test]
fn numbers_are_read_as_they_are_printed() {
    for (text, number) in [
        ("1.299,00 €", 1299.0),
        ("$1,299.00", 1299.0),
        ("93%", 93.0),
        ("1 299,50 zł", 1299.5),
        ("CHF 1'299.90", 1299.9),
        ("1.299 €", 1299.0),
        ("1.299", 1.299),
        ("1.500", 1.5),
        ("£1,299", 1299.0),
        ("0,125", 0.125),
        ("39,99", 39.99),
        ("₹1,29,900", 129_900.0),
        ("−3.5 °C", -3.5),
        ("/dev/sda1 50G 46G 93% /", 93.0),
        ("-20% now 2 for £35", 35.0),
        ("1e-3", 0.001),
        (".5", 0.5),
        ("12 2026", 12.0),
    ] {
        assert_eq!(read_number(text).map(|it| it.value), Some(number), "{text}");
    }
    for text in ["sold out", "1e999"] {
        assert!(read_number(text).is_none(), "{text}");
    }
}

#[test]
fn a_price_is_the_one_to_pay() {
    for (text, price) in [
        ("Was £80.00 Now £64.00", 64.0),
        ("UVP 59,99 € 44,99 €", 44.99),
        ("Save $10! $89.99", 89.99),
        ("25% off: 30 EUR", 30.0),
        ("-5,00 € 19,99 €", 19.99),
        ("4 payments of $12.50 or $50", 50.0),
        ("12x de R$ 10,90 R$ 119,00", 119.0),
        ("£9/month or £99", 99.0),
        ("£9/month", 9.0),
        ("12,50 – 19,90 €", 12.5),
        ("Size 38 - 59,99 €", 59.99),
        ("Gratis", 0.0),
        ("M.R.P.: ₹2,49,000 ₹1,99,000", 199_000.0),
        ("Lowest price in the last 30 days: 17,00 € 19,00 €", 19.0),
        ("KWD 7.500", 7.5),
        ("75p", 0.75),
        ("2 for 1 499:-", 1499.0),
        ("$.750.30", 750.3),
        ("+ 4,95 € Versand\n21 €", 21.0),
        ("$74. 50", 74.5),
        ("18€ 90", 18.9),
        ("249.000", 249_000.0),
        ("1.085", 1.085),
        ("Rs.450", 450.0),
        ("On 03.02.2027: 17", 17.0),
        ("-2.5%", -2.5),
        ("-3 °C", -3.0),
    ] {
        assert_eq!(read_price(text).map(|it| it.value), Some(price), "{text}");
    }
    for text in ["30% off", "Free delivery over £25", "11.03.2026"] {
        assert!(read_price(text).is_none(), "{text}");
    }
}

#[test]
fn a_limit_is_one_number_and_its_unit() {
    for (text, number) in [
        ("40", 40.0),
        ("1.000 €", 1000.0),
        ("US$5", 5.0),
        ("-5", -5.0),
        ("90 %", 90.0),
        ("40 euros", 40.0),
    ] {
        assert_eq!(parse_number(text).map(|it| it.value), Some(number), "{text}");
    }
    for text in ["80 or maybe sixty", "40 50", "about 40", "5k", "1e999", "NaN", ""] {
        assert!(parse_number(text).is_none(), "{text}");
    }
}

#[test]
fn thousands_and_millions_after_a_price_count() {
    let read =
        ["£325k", "$1.25M.", "€2 million", "£5m²", "£9kg"].map(|it| read_price(it).unwrap().value);
    assert_eq!(read, [325e3, 1.25e6, 2e6, 5.0, 9.0]);
    assert_eq!(parse_number("£300k").unwrap().value, 300e3);
}
