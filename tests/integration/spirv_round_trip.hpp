// Checks generated coding tables as a coder would use them: every symbol survives a round trip.
#include <cstdio>
#include <vector>

template <typename Table>
int CountRoundTrips(const Table& table) {
  int count = 0;
  for (const auto& codec : table) {
    if (Find(table, codec.context) != &codec) return -1;
    std::vector<bool> stream;
    auto send = [&](const auto& code) {
      for (int bit = code.length; bit--;) stream.push_back(code.bits >> bit & 1);
    };
    for (const auto& entry : codec) send(*codec.Find(entry.symbol));
    send(codec.none_of_the_above);

    std::size_t position = 0;
    auto receive = [&]() -> decltype(&codec.none_of_the_above) {
      unsigned long long bits = 0;
      for (int length = 1; position < stream.size(); length++) {
        bits = bits << 1 | stream[position++];
        auto matches = [&](const auto& code) { return code.length == length && code.bits == bits; };
        if (matches(codec.none_of_the_above)) return &codec.none_of_the_above;
        for (const auto& entry : codec)
          if (matches(entry.code)) return &entry.code;
      }
      return nullptr;
    };
    for (const auto& entry : codec) {
      if (receive() != &entry.code) return -1;
      count++;
    }
    if (receive() != &codec.none_of_the_above) return -1;
  }
  return count;
}
