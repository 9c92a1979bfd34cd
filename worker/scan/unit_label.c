#include "worker/scan/unit_label.h"

#include "common/value/digits.h"

constexpr size_t MAX_LABEL_BYTES = 16;

static bool is_simple_unit(sumac_text text)
{
    static const char units[] = " - % ‰ $ € £ ¥ USD EUR GBP CHF JPY CNY pcs units count ppm ppb rpm deg ° °C "
                                "°F degC K ns µs us ms s sec"
                                " min h hours d days years µm mm cm m km in ft mi m2 m² m3 m³ ha ml mL l L "
                                "mg g kg t lb oz mol B kB KB MB GB"
                                " TB bytes Hz kHz MHz mV V mA A W kW MW Wh kWh MWh J kJ kcal N Nm Pa hPa kPa "
                                "MPa bar mbar psi dB mph ";
    for (const char *match = units;
         text.len && (match = memmem(match + 1, strlen(match + 1), text.data, text.len));)
        if (match[-1] == ' ' && match[text.len] == ' ' && !memchr(text.data, ' ', text.len))
            return true;
    return false;
}

bool cell_is_unit_label(sumac_text cell)
{
    if (cell.len == 0 || cell.len > MAX_LABEL_BYTES)
        return false;
    char first = cell.data[0], last = cell.data[cell.len - 1];
    if ((first == '[' && last == ']') || (first == '(' && last == ')')) {
        sumac_text inner = {cell.data + 1, cell.len - 2};
        return first == '(' ? cell_is_unit_label(inner) : inner.len && !is_digit(inner.data[0]);
    }
    const char *slash = memchr(cell.data, '/', cell.len);
    if (!slash)
        return is_simple_unit(cell);
    return !text_equal(cell, TEXT("N/A")) && is_simple_unit(text_from_range(cell.data, slash)) &&
           is_simple_unit(text_from_range(slash + 1, cell.data + cell.len));
}
