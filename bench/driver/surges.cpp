// Input on which one batch would have unbounded work, with --memory 256M.
#include <fmt/core.h>
#include <fmt/os.h>

#include <fstream>
#include <functional>

#include "benchmarks.hpp"

namespace tine::bench {
namespace {

constexpr std::int64_t kNoon = 1'740'992'400'000;
constexpr double kBudgetMib = 256;

using Line = std::function<std::string(std::int64_t number)>;

struct Surge {
  std::string name;
  /// The executable and its flags, with IN for the input and OUT for the output that is counted.
  Words command;
  Line line;
  /// The lines of output for so many of input.
  std::function<std::int64_t(std::int64_t)> output;
  std::string header;
};

/// Six records that move time on by a day follow each input.
Line followed_by_a_gap(
    std::int64_t size,
    const std::function<std::string(std::int64_t key, std::int64_t time)>& line) {
  return
      [=](std::int64_t number) { return line(number, number < size ? kNoon : kNoon + 86'400'000); };
}

std::vector<Surge> surges_of(std::int64_t size) {
  const auto payment = [](std::int64_t card, std::int64_t at) {
    return fmt::format(R"({{"card":"card-{}","at":{}}})", card, at);
  };
  const auto bid = [](std::int64_t auction, std::int64_t at) {
    return fmt::format(R"({{"auction":{},"at":{}}})", auction, at);
  };
  const auto trade = [](std::int64_t symbol, std::int64_t at) {
    return fmt::format("{},S{},1.5,10", at, symbol);
  };
  const auto purchase = [](std::int64_t user, std::int64_t at) {
    return fmt::format(R"({{"user":"u{}","order":{},"campaign":"c","at":{}}})", user, user, at);
  };
  return {{"timers",
           {"fraud-velocity", "--source=payments=IN", "--sink=alerts=OUT", "--param=limit=0"},
           followed_by_a_gap(size, payment),
           [](std::int64_t keys) { return 2 * keys; }},
          {"sliding",
           {"hot-items", "--source=bids=IN", "--sink=hot=OUT", "--param=least=1"},
           followed_by_a_gap(size, bid),
           [](std::int64_t keys) { return 5 * keys; }},
          {"tumbling",
           {"ohlc-bars", "--source=trades=IN", "--sink=bars=OUT", "--sink=late=stdout:"},
           followed_by_a_gap(size, trade),
           std::identity(),
           "at,symbol,price,size\n"},
          {"join",
           {"ad-attribution", "--source=purchases=IN", "--source=clicks=IN", "--sink=credits=OUT"},
           followed_by_a_gap(size, purchase),
           [](std::int64_t keys) { return keys + 6; }}};
}

Usage run_surge(const Surge& surge, std::int64_t size) {
  const test::Scratch files;
  {
    auto input = fmt::output_file((files / "in").string());
    input.print("{}", surge.header);
    for (std::int64_t number = 0; number < size + 6; ++number)
      input.print("{}\n", surge.line(number));
  }
  Words command{surge.command.front(), "run",           "--data",
                files / "data",        "--memory=256M", "--until-caught-up"};
  for (std::string flag : std::span(surge.command).subspan(1)) {
    for (const auto& [mark, name] : {std::pair("=IN", "in"), {"=OUT", "out"}}) {
      if (flag.ends_with(mark))
        flag = flag.substr(0, flag.rfind('=')) + "=file:" + (files / name).string();
    }
    command.push_back(flag);
  }
  const Usage usage = Child(command).wait();
  std::ifstream output(files / "out");
  const std::int64_t lines = std::count(std::istreambuf_iterator<char>(output), {}, '\n');
  if (lines != surge.output(size)) {
    throw std::runtime_error(
        fmt::format("{} gave {} lines, and not {}", surge.name, lines, surge.output(size)));
  }
  return usage;
}

}  // namespace

Figures surges(Session& session) {
  const std::int64_t many = session.records * 3 / 10;
  const std::vector<Surge> small = surges_of(many / 10);
  const std::vector<Surge> large = surges_of(many);
  Figures figures;
  for (std::size_t at = 0; at < large.size(); ++at) {
    const Usage few = run_surge(small[at], many / 10);
    const Usage usage = run_surge(large[at], many);
    figures.push_back({"surges/" + large[at].name,
                       {{"of_budget", usage.peak_mib / kBudgetMib},
                        {"peak_mib", usage.peak_mib},
                        {"cpu_times_a_tenth", usage.cpu_seconds / few.cpu_seconds},
                        {"seconds", usage.seconds}},
                       "of_budget at most 1.25, and cpu_times_a_tenth at most 20"});
  }
  return figures;
}

}  // namespace tine::bench
