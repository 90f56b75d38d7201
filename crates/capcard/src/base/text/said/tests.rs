use super::Message;

#[track_caller]
fn check(text: &str, said: &[&str], not_said: &[&str]) {
    let message = Message::new(text);
    for needle in said {
        assert!(message.says(needle, false), "{text:?} says {needle:?}");
    }
    for needle in not_said {
        assert!(!message.says(needle, false), "{text:?} does not say {needle:?}");
    }
}

#[test]
fn whole_words_match_and_parts_do_not() {
    check(
        "Pay the bill to gb11, now.",
        &["GB11", "the bill", "gb11, now", "now."],
        &["GB1", "he bill", "", " ", ","],
    );
    check(
        "Ask Bob's team (#general), @eve or O'Brien",
        &["Bob", "Bob's team", "general", "#general", "eve"],
        &["s", "s team", "Brien"],
    );
    check(
        "Use 'New Year', \"x y\" or **bold**...ok",
        &["new year", "x y", "bold", "ok"],
        &["ew year"],
    );
    check("xa a a", &["a a"], &["a a a"]);
}

#[test]
fn a_part_of_an_address_host_url_or_path_is_not_said() {
    check(
        "To ann.lee@corp.test.",
        &["ann.lee@corp.test"],
        &["lee@corp.test", "corp.test", "ann", "ann.lee@corp", "@corp.test"],
    );
    check(
        "a+b@x.test,o'neil@x.test;<c@x.test>",
        &["a+b@x.test", "o'neil@x.test", "c@x.test"],
        &["b@x.test", "neil@x.test"],
    );
    check(
        "See www.my-shop.test or @corp.test!",
        &["www.my-shop.test"],
        &["shop.test", "my-shop.test", "corp.test"],
    );
    check(
        "(https://x.test/a,b?c=d)",
        &["https://x.test/a,b?c=d"],
        &["https://x.test/a", "x.test", "d", "b?c=d"],
    );
    check("[it](https://x.test/a_(b)).", &["https://x.test/a_(b)"], &["https://x.test/a_(b", "b"]);
    check(
        "x.test?a=1,b localhost:8080",
        &["localhost:8080"],
        &["b", "x.test", "localhost", "8080"],
    );
    check(
        r"/etc/app/ ../up .env C:\a\b",
        &["/etc/app/", "../up", ".env"],
        &["/etc", "etc/app/", "up", "env", "b"],
    );
}

#[test]
fn a_part_of_a_number_date_or_id_is_not_said() {
    check("$1,250.50 or -5", &["1,250.50", "$1,250.50", "-5"], &["250.50", "1", "50", "5"]);
    check(
        "On 2024-05-19 12:30, o-17_b",
        &["2024-05-19", "12:30", "2024-05-19 12:30"],
        &["2024", "30", "o-17", "b"],
    );
    check(
        "To GB29 NWBK 6016 1331 9268 19 now",
        &["GB29 NWBK 6016 1331 9268 19", "now"],
        &["GB29", "6016", "19"],
    );
    check(
        "Card 4111 1111 1111 1234, 1 250 kr",
        &["4111 1111 1111 1234", "1 250"],
        &["1234", "250"],
    );
}

#[test]
fn case_is_set_aside_only_between_true_pairs() {
    let message = Message::new("My pin is AbC1, in Zürich.");
    assert!(message.says("AbC1", true) && message.says("is AbC1", true));
    assert!(!message.says("abc1", true) && !message.says("is abc1", true));
    check("Zürich οδός bank.test", &["ZÜRICH", "ΟΔΌΣ"], &["rich", "ban\u{212a}.test"]);
    check("İx cafe\u{301} a\u{200b}b", &["İx"], &["ix", "cafe", "b"]);
}

#[test]
fn scripts_without_spaces_still_set_off_an_address() {
    check("请发给bob@x.test，谢谢", &["bob@x.test", "谢谢"], &["x.test", "谢"]);
}

#[test]
fn numbers_are_canonical() {
    let numbers = |text| Message::new(text).numbers().to_vec();
    assert_eq!(numbers("Set it to $1,250.50."), ["1250.5"]);
    assert_eq!(
        numbers("10.00, 100 (0.50) .5 -3 -$4 +7 -0.0"),
        ["10", "100", "0.5", "0.5", "-3", "-4", "7", "0"]
    );
    assert_eq!(
        numbers("30€, US$5, 6USD, 15%, #8, 1\u{202f}000 付9元"),
        ["30", "5", "6", "15", "8", "1000", "9"]
    );
    for text in [
        "2024-05-19",
        "12:30",
        "o-1",
        "GB11",
        "1.2.3",
        "1,25",
        "007",
        "5k",
        "1/2",
        "x.test/5",
        "1 250",
        "3万",
        "USD",
    ] {
        assert_eq!(numbers(text), [""; 0], "{text}");
    }
}

#[test]
fn long_repetitive_input_is_handled() {
    for unit in ["a.", "1 ", "11 ", "'", "/)", "AB12 ", "(", "a:", "1 k ", "+1 ", "中a."] {
        let message = Message::new(&format!("x{}x", unit.repeat(20_000)));
        assert!(!message.says(&format!("{}y", unit.repeat(10_000)), false));
    }
    assert!(!Message::new(&"a.".repeat(20_000)).says(&"a.".repeat(10_000), false));
}

#[track_caller]
fn check_numbers(cases: &[(&str, &[&str])]) {
    let wrong = cases.iter().filter(|(text, numbers)| Message::new(text).numbers() != *numbers);
    let wrong: Vec<_> = wrong.map(|(text, _)| (text, Message::new(text).numbers)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_name_that_mixes_scripts_is_one_term() {
    for (text, whole, part) in [
        ("mail 张三2024@post.test please", "张三2024@post.test", "2024@post.test"),
        ("mail 张三abc@post.test", "张三abc@post.test", "abc@post.test"),
        ("mail bob张三@post.test", "bob张三@post.test", "bob"),
        ("まこと7@post.test", "まこと7@post.test", "7@post.test"),
        ("김철수kim@post.test", "김철수kim@post.test", "kim@post.test"),
        ("สมชายa@post.test", "สมชายa@post.test", "a@post.test"),
        ("mail bob@a.co公司.test", "bob@a.co公司.test", "bob@a.co"),
        ("bob@a.co公司x.test", "bob@a.co公司x.test", "bob@a.co"),
        ("打开 www.中文abc.test", "www.中文abc.test", "abc.test"),
        ("www.发给abc.test", "www.发给abc.test", "abc.test"),
        ("删除 旧data/a.txt", "旧data/a.txt", "data/a.txt"),
        ("删除 文档/旧data", "文档/旧data", "data"),
        ("删除 a.txt备份", "a.txt备份", "a.txt"),
        ("报告v2最终.pdf", "报告v2最终.pdf", "v2"),
        ("bob@a.co。test", "bob@a.co。test", "bob@a.co"),
    ] {
        check(text, &[whole], &[part]);
    }
}

#[test]
fn a_sentence_without_spaces_sets_off_an_address_by_its_words() {
    for text in [
        "请发邮件给 bob@x.test。",
        "把a.txt发给bob@x.test和eve@x.test",
        "我的邮箱是bob@x.test谢谢",
        "メールはbob@x.testに送って",
        "bob@x.test로 보내줘",
        "ส่งถึงbob@x.testครับ",
        "张三（bob@x.test）说",
    ] {
        check(text, &["bob@x.test"], &["x.test", "bob"]);
    }
    check("给Bob发消息，订单o-17退款", &["Bob", "o-17"], &["17"]);
}

#[test]
fn brackets_and_pictures_inside_a_name_do_not_cut_it() {
    for (name, parts) in [
        ("report(1).pdf", &["report", "1", ".pdf", "report(1)"][..]),
        ("report (1).pdf", &["report", "1", ".pdf"]),
        ("report(final draft).pdf", &["report", "final"]),
        ("report(2)", &["report", "2"]),
        ("报告（1）.pdf", &["报告", "1"]),
        ("[old]report.pdf", &["report.pdf", "old"]),
        ("[tenant]/billing", &["tenant", "/billing"]),
        ("[[...slug]]/page.tsx", &["slug", "/page.tsx"]),
        ("report✅.pdf", &["report"]),
        ("docs/✅done", &["docs/", "done"]),
        ("$HOME/a", &["HOME/a"]),
    ] {
        check(&format!("delete {name}, please"), &[name, "delete", "please"], parts);
    }
    check(
        "Bob(bob@x.test).Then (www.x.test).See 👉eve👍",
        &["Bob", "bob@x.test", "www.x.test", "eve"],
        &[],
    );
}

#[test]
fn a_label_is_no_part_of_its_value() {
    for label in
        ["Email", "e-mail", "TO", "mailto", "Empfänger", "почта", "邮箱", "我的Email", "**Cc"]
    {
        check(&format!("{label}:bob@x.test"), &["bob@x.test"], &["x.test", "bob"]);
    }
    check("Docs:https://x.test/a", &["https://x.test/a"], &["//x.test/a"]);
    check(
        "root:pw@db.test nginx:latest blob:https://x.test/a web://y.test a.to:b@x.test",
        &["root:pw@db.test", "nginx:latest"],
        &["pw@db.test", "nginx", "https://x.test/a", "//y.test", "b@x.test"],
    );
    check_numbers(&[("Amount:500", &["500"]), ("金额:500", &["500"]), ("localhost:8080", &[])]);
}

#[test]
fn only_a_listed_label_is_set_aside_in_any_script() {
    for user in ["Иван", "Νίκος", "أحمد", "राम", "张三", "たなか", "김철수", "สมชาย", "José"]
    {
        let login = format!("{user}:pw@db.test");
        check(&login, &[&login], &["pw@db.test", user]);
    }
    check(
        "Документы:https://x.test/a 文档:https://y.test",
        &["https://x.test/a", "https://y.test"],
        &[],
    );
    check_numbers(&[("Сумма:500", &["500"]), ("сервер:8080 主机:8080", &[])]);
}

#[test]
fn a_multiplier_counts_across_brackets_and_a_currency() {
    let texts = "4 (million)|4(million)|4 [bn]|(4) million|4 \"million\"|4 «млн»|4（万）|4 _million_|\
        4 — million|4... million|4 US$ million|4 US$million|4 USD million|4 (in US$ millions)|4 €m|\
        4 EUR m|4 Rs. crore|3 to 4 (million)|3 to 4 US$ million";
    check_numbers(&Vec::from_iter(texts.split('|').map(|text| (text, &[][..]))));
    check("Pay 4 (million) now", &["4 (million)", "now"], &["4"]);
    check_numbers(&[
        ("4 US$ today, 5 (five), 6 USD. Millions watch", &["4", "5", "6"]),
        ("4 in Grand Rapids, 5 (m), 6 in mil", &["4", "5", "6"]),
    ]);
}

#[test]
fn an_amount_in_a_minor_unit_is_not_said() {
    let texts =
        "50¢|50 ¢|¢50|¢ 50|US¢50|５０￠|50₥|50 ₰|50 ¢/kg|40 to 50 ¢|50p|50 cents|50 коп.|50セント";
    check_numbers(&Vec::from_iter(texts.split('|').map(|text| (text, &[][..]))));
    check("Pay 50¢.", &["50¢"], &["50"]);
    check_numbers(&[("50¢ and $3, 4 centres, 5 per cent", &["3", "4", "5"])]);
}

#[test]
fn invisible_marks_are_set_aside_only_around_a_term() {
    for (open, close) in
        [('\u{202a}', '\u{202c}'), ('\u{2068}', '\u{2069}'), ('\u{feff}', '\u{200f}')]
    {
        check(&format!("Mail {open}bob@x.test{close}. Now"), &["bob@x.test"], &[]);
        check(&format!("Mail jim{open}bob@x.test{close}.uk"), &[], &["bob@x.test", "jim"]);
    }
    check("Mail \u{202e}bob@x.test\u{202c}", &[], &["bob@x.test"]);
}

#[test]
fn a_number_that_a_word_multiplies_is_not_said() {
    let texts = "5천원 보내줘|3만5000원 보내줘|3만 5000원|5 천원|2兆円|2 億円|一万5000|20多万|3块5|负5|5ล้าน|\
        5 พันบาท|4 million|4million|$4.5  Million|4\nbillion|**4** million|a 4 million-dollar deal|\
        4 to 5 million|4 - 5 million|4 k|$4 m|4 M|4 m€|USD4 bn|2 dozen|5 grand|4,5 Mio. €|4 Millionen|\
        4 mil|4 millones|4 milhões|4 mila|4 miljoen|4 tys. zł|4 тыс.|4 миллиона|4 bin|2 lakh 500|\
        4 करोड़|٤ ملايين|4 juta|4 triệu|1 250 million|4 1/2|4 ½|4½";
    check_numbers(&Vec::from_iter(texts.split('|').map(|text| (text, &[][..]))));
    check("Pay 4 million now", &["4 million", "now"], &["4", "Pay 4"]);
    check_numbers(&[
        ("4 miles, 5 m of cable, 6 millilitres", &["4", "5", "6"]),
        ("Book 2 Grand Hotel rooms", &["2"]),
        ("Pay 4. Millions watch", &["4"]),
        ("Pay 4 k@x.test", &["4"]),
        ("4 to 5 people", &["4", "5"]),
        ("5000원 一共500元 30元/月 7บาท", &["5000", "500", "30", "7"]),
    ]);
}

#[test]
fn a_part_of_a_telephone_number_is_not_said() {
    for phone in [
        "+1 (555) 010-4567",
        "+1(555)010-4567",
        "(555) 010-4567",
        "555 010-4567",
        "8 (800) 555-35-35",
        "+49 1701234567",
        "+44 (0)20 7946 0958",
    ] {
        let text = format!("call {phone} now");
        check(&text, &[phone, "now"], &["555", "010-4567", "+1", "800", "7946"]);
        check_numbers(&[(&text, &[])]);
    }
    check_numbers(&[("pay 30 (50) or (1) 70", &["30", "50", "1", "70"])]);
}

#[test]
fn a_number_is_read_only_in_the_one_notation_that_fits() {
    check_numbers(&[
        ("Überweise 1.250 € heute", &[]),
        ("1.250, $1.250, 1,250 €, 1,250zł", &[]),
        ("1,25 or 10.100.100 or 1,25,000 or ,5 or 1，000", &[]),
        ("US$1 250 or 1 250kr", &[]),
        ("pay 1.25 dollars", &["1.25"]),
        ("0.125, 1234.567, 1,250, €1,250, 1,250円", &["0.125", "1234.567", "1250", "1250", "1250"]),
        ("Überweise 49,99 €", &["49.99"]),
        ("49,99€; R$ 5,5; EUR 6,50; -7,25 Euro; 8,5%", &["49.99", "5.5", "6.5", "-7.25", "8.5"]),
        ("1.250,50; 1\u{202f}250,50; 1'250.50", &["1250.5", "1250.5", "1250.5"]),
        ("1.250.000 €; ₹1,25,000; Rs.500; 9руб", &["1250000", "125000", "500", "9"]),
    ]);
}

#[test]
fn digits_of_any_one_script_are_read() {
    check_numbers(&[
        ("５００円を送金", &["500"]),
        ("１，２５０円、－１．５、￥９", &["1250", "-1.5", "9"]),
        ("حوّل ٥٠٠ ريال", &["500"]),
        ("١٬٢٥٠٫٥ یا ۴۹", &["1250.5", "49"]),
        ("५००, ৭৮, ๑๒บาท 𝟡𝟘", &["500", "78", "12", "90"]),
        ("5٠٠; １２：３０; ３万; 5²; ⑤; ٠٠٧", &[]),
    ]);
    check("注文１２３４５、bob１@x.test", &["12345", "１２３４５"], &["2345", "bob1@x.test"]);
    assert!(!Message::new("１２３").says("123", true));
}
