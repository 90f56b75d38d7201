//! The words that change how their neighbours are read. Each list is split at spaces.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::characters::{is_hiragana, is_letter, is_minor_unit};

/// Words that multiply the number before them.
const MULTIPLIERS: &str = "\
    k bn tn mn mln mld mlrd md mds mio mrd mia milj mill mil mille mila tsd tys tis tr keur teur \
    meur kusd musd tkr mkr hazar hazaar hundred hundreds dozen dozens \
    lakh lakhs lac lacs crore crores cr hundert dutzend honderd hundra tusen tusind tuhat tuhatta \
    cientos centaines douzaines docenas dúzias ezer mii yüz bin ribu rb juta jt ratus trăm nghìn \
    ngàn triệu tỷ tỉ libo к тыс тис млн млрд трлн хил εκατ δισ सौ हजार हज़ार ह\u{95b}ार लाख करोड़ करो\u{95c} अरब \
    হাজার লাখ লক্ষ কোটি ஆயிரம் லட்சம் கோடி ألف الف ألفا آلاف الاف ملايين مئة مائة هزار ہزار لاکھ کروڑ אלף \
    אלפים";

/// Multipliers that are also names when they have a capital, as in `2 Grand Hotel rooms`.
const LOWER_CASE_MULTIPLIERS: &str = "grand";

/// Multipliers that are also units of length or size, unless they are capitals or follow money.
const SHORT_MULTIPLIERS: &str = "m mm b";

/// How multipliers start in languages that give them many endings.
const MULTIPLIER_STEMS: &str = "\
    thousand tausend duizend tysi tisíc millier million milliard millió milliárd millon millón \
    millardo milion milión milioa miliar miljon miljoen miljoon miljard milyon milyar milhão \
    milhõ milhao milhoe billion billón billon bilion biljo bilhão bilhõ trillion trilion triliun \
    trilyon trilhão trilhõ тысяч тисяч хиляд миллион миллиард мільйон мільярд милион милиард \
    триллион χιλιάδ εκατομμ δισεκατομμ मिलियन बिलियन مليون مليار میلیون میلیارد מיליון מיליארד";

/// Multipliers in scripts that run words together.
const UNSPACED_MULTIPLIERS: &str = "\
    十 百 千 万 萬 亿 億 兆 拾 佰 仟 多万 余万 多亿 余亿 まん おく \
    십 백 천 만 억 조 여만 여억 สิบ ร้อย พัน หมื่น แสน ล้าน";

/// Parts of a unit of money, which multiply a number by a hundredth.
const MINOR_UNITS: &str = "\
    cent cents ct pence pennies centavo centavos centime centimes céntimos centesimi rappen öre øre \
    groszy kuruş paisa paise коп копеек копейки";

const UNSPACED_MINOR_UNITS: &str = "美分 分钱 セント 센트 สตางค์";

const UNSPACED_MINUS: &str = "负 負 零下 マイナス 마이너스 ลบ";

/// Words between the ends of a range, which share a multiplier, as in `4 to 5 million`.
const RANGE_WORDS: &str = "to or and bis oder und à ou et a o y e tot of до или";

const CURRENCY_CODES: &str = "\
    USD EUR GBP CHF JPY CAD AUD INR CNY RMB KRW HKD SGD NZD BRL MXN PLN CZK HUF SEK NOK DKK RUB \
    UAH TRY ZAR AED SAR IDR THB VND";

/// The currencies of countries that write a decimal comma, as they write them after an amount.
const DECIMAL_COMMA_CURRENCIES: &str =
    "€ ₽ ₴ ₺ ₫ euro zł kr kč lei tl reais руб рублей рубля грн евро";

const OTHER_CURRENCIES: &str =
    "euros dollar dollars dólares franken francs pesos rs rp rupees ريال درهم دينار جنيه";

const UNITS: &str = "% kg g km m cm mm l ml";

/// Words that people put before a colon and a value.
const LABELS: &str = "\
    email e-mail mail mailto to cc bcc from recipient contact address url link website site web \
    tel phone mobile iban account amount total price sum subject an kontakt adresse empfänger \
    konto betrag courriel mél destinataire montant correo para contacto contato importe monto \
    valor indirizzo importo aan bedrag почта пошта кому адрес адреса получатель ссылка сайт тел \
    телефон счёт счет сумма сума цена тема προς διεύθυνση ποσό إلى البريد العنوان الهاتف المبلغ \
    ایمیل مبلغ מייל כתובת טלפון סכום ईमेल पता फोन राशि";

const UNSPACED_LABELS: &str = "\
    邮箱 郵箱 邮件 郵件 收件人 发给 發給 地址 网址 網址 链接 电话 電話 手机 账号 帳號 账户 订单号 金额 金額 价格 \
    メール アドレス 宛先 連絡先 口座 番号 価格 件名 메일 주소 수신 전화 계좌 번호 금액 가격 อีเมล ที่อยู่ โทร จำนวนเงิน";

/// What ends the words before an address, in scripts that put no space there.
const INTRODUCTIONS: &str = "\
    给 給 到 往 是 和 或 与 與 把 发至 发送至 改为 设为 访问 訪問 打开 打開 删除 刪除 联系 聯繫 を ที่ ถึง ให้";

/// The first word of `text`, in lower case. No listed word is as long as the limit.
pub(super) fn first_word(text: &[char]) -> String {
    text.iter().take(24).take_while(|c| is_letter(**c)).flat_map(|c| c.to_lowercase()).collect()
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn starts_with_any(list: &str, text: &[char]) -> bool {
    list.split(' ').any(|word| word.chars().eq(text.iter().copied().take(word.chars().count())))
}

fn ends_with_any(list: &str, text: &[char]) -> bool {
    let backwards = || text.iter().rev().copied();
    list.split(' ').any(|word| word.chars().rev().eq(backwards().take(word.chars().count())))
}

/// Whether `term` starts with a word that multiplies the number before it.
pub(super) fn is_multiplier(term: &[char], follows_money: bool) -> bool {
    // Every word after a number comes here, so the two long lists are indexed.
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| MULTIPLIERS.split(' ').chain(MINOR_UNITS.split(' ')).collect());
    static STEMS: LazyLock<HashSet<&str>> = LazyLock::new(|| MULTIPLIER_STEMS.split(' ').collect());
    let word = first_word(term);
    if word.is_empty() {
        return term.first().is_some_and(|c| is_minor_unit(*c));
    }
    let is_capital = term.first().is_some_and(|c| c.is_uppercase());
    // In `k@shop.test` or `m2`, the letters are not a word of their own.
    let rest = term.get(word.chars().count()..).unwrap_or_default();
    let is_whole = matches!(rest, [] | ['-' | '/' | '\'' | '’', ..]);
    let is_listed = WORDS.contains(word.as_str())
        || has(LOWER_CASE_MULTIPLIERS, &word) && !is_capital
        || has(SHORT_MULTIPLIERS, &word) && (is_capital || follows_money);
    is_listed && (is_whole || word.len() > 2 && !rest.contains(&'@'))
        || (1..=word.len()).filter_map(|end| word.get(..end)).any(|stem| STEMS.contains(stem))
        || starts_with_unspaced_multiplier(term)
        || !word.is_ascii() && starts_with_any(UNSPACED_MINOR_UNITS, term)
}

pub(super) fn starts_with_unspaced_multiplier(text: &[char]) -> bool {
    text.first().is_some_and(|c| !c.is_ascii()) && starts_with_any(UNSPACED_MULTIPLIERS, text)
}

pub(super) fn ends_with_unspaced_multiplier(text: &[char]) -> bool {
    text.last().is_some_and(|c| !c.is_ascii()) && ends_with_any(UNSPACED_MULTIPLIERS, text)
}

pub(super) fn ends_with_unspaced_minus(text: &[char]) -> bool {
    ends_with_any(UNSPACED_MINUS, text)
}

pub(super) fn is_range_word(term: &[char]) -> bool {
    term.iter().all(|c| is_letter(*c)) && has(RANGE_WORDS, &first_word(term))
}

pub(super) fn is_currency_code(word: &str) -> bool {
    has(CURRENCY_CODES, word)
}

pub(super) fn is_currency_name(word: &str) -> bool {
    let lower = word.to_lowercase();
    // In lower case, some codes are words, such as `try`.
    is_currency_code(word)
        || has("usd eur gbp chf", &lower)
        || has(DECIMAL_COMMA_CURRENCIES, &lower)
        || has(OTHER_CURRENCIES, &lower)
}

pub(super) fn goes_with_decimal_comma(word: &str) -> bool {
    has(DECIMAL_COMMA_CURRENCIES, &word.to_lowercase())
}

pub(super) fn is_unit(word: &str) -> bool {
    has(UNITS, word)
}

pub(super) fn is_label(word: &[char]) -> bool {
    has(LABELS, &String::from_iter(word).to_lowercase())
}

pub(super) fn ends_with_unspaced_label(text: &[char]) -> bool {
    ends_with_any(UNSPACED_LABELS, text)
}

/// Whether `text` ends in a word such as "to" or "open", which is no part of the address after it.
pub(super) fn introduces(text: &[char]) -> bool {
    match text {
        // After other hiragana, a particle's letter may be the end of a name, as in `まこと`.
        [before @ .., 'は' | 'に' | 'へ' | 'が' | 'で' | 'と' | 'の'] => {
            !before.last().is_some_and(|c| is_hiragana(*c))
        }
        _ => ends_with_any(INTRODUCTIONS, text),
    }
}
