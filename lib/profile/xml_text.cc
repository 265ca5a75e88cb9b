#include "lib/profile/xml_text.h"

#include "lib/profile/text.h"

namespace sigwalk::internal::profile {

std::string xml_text(std::string_view bytes) {
  std::string text;
  for (const char c : printable(bytes)) {
    if (c == '<' || c == '>' || c == '&') {
      text += "&#" + std::to_string(int{c}) + ';';
    } else {
      text += c;
    }
  }
  return text;
}

std::string shortened(std::string_view xml, std::size_t limit) {
  if (xml.size() <= limit) return std::string(xml);
  constexpr std::string_view kEllipsis = "\xe2\x80\xa6";
  // A browser refuses the whole file for half of a UTF-8 character, or half of a reference.
  std::size_t size = limit - kEllipsis.size();
  while ((xml[size] & 0xc0) == 0x80) --size;
  const std::size_t reference = xml.rfind('&', size);
  if (reference != std::string_view::npos && xml.find(';', reference) >= size) size = reference;
  return std::string(xml.substr(0, size)).append(kEllipsis);
}

}  // namespace sigwalk::internal::profile
