#include "testbenches/workloads/collective/work_area.h"

#include "sim/base/random.h"

namespace rnicsim::collective {
namespace {

ByteSpan bytes_in(std::span<Element> elements) {
    return {reinterpret_cast<std::uint8_t*>(elements.data()), elements.size_bytes()};
}

}  // namespace

Inputs::Inputs(std::uint64_t seed, unsigned ranks) : factors_(ranks) {
    // An odd factor loses no bit of the place. The sum of an even number of them needs one exception.
    Random random{seed, "the inputs of collectives"};
    for (Element& factor : factors_) {
        factor = static_cast<Element>(4 * random.below(1U << 30U) + 1);
    }
    factors_.front() += ranks % 2 == 0 ? 1 : 0;
    for (const Element factor : factors_) {
        sum_ += factor;
    }
}

WorkArea::WorkArea(const Plan& plan, const Inputs& inputs, unsigned rank)
    : plan_{plan}, inputs_{inputs}, rank_{rank}, elements_(plan.work_elements()) {}

std::span<Element> WorkArea::held(const Step& step, std::uint64_t slice, Parts parts) {
    const Span span = plan_.span(slice, parts);
    return std::span{elements_}.subspan(span.first - plan_.span(slice, {step.base, 0}).first, span.count);
}

WorkArea::Outcome WorkArea::work(const Step& step, std::uint64_t operation, std::uint64_t slice, const Reader& read) {
    Outcome outcome;
    if (step.receive && step.adds) {
        const std::span<Element> sums = held(step, slice, step.receive->parts);
        std::vector<Element> received(sums.size());
        read(bytes_in(received));
        std::ranges::transform(sums, received, sums.begin(), std::plus{});
        outcome.added += Bytes{sums.size_bytes()};
    } else if (step.receive) {
        read(bytes_in(held(step, slice, step.receive->parts)));
    }
    if (step.own.count > 0) {
        const std::span<Element> sums = held(step, slice, step.own);
        const Element factor = inputs_.factor(rank_);
        const Element kept = step.receive ? ~Element{} : 0;
        Element own = factor * Inputs::place(operation, plan_.span(slice, step.own).first);
        for (Element& sum : sums) {
            sum = (sum & kept) + own;
            own += factor;
        }
        outcome.added += Bytes{step.receive ? sums.size_bytes() : 0};
    }
    outcome.is_right = is_right(step, operation, slice);
    return outcome;
}

bool WorkArea::is_right(const Step& step, std::uint64_t operation, std::uint64_t slice) {
    Element differences = 0;
    for (std::uint32_t part = step.result.first; part < step.result.first + step.result.count; ++part) {
        const Element factor = inputs_.factor(plan_.origin(step, part));
        Element expected = factor * Inputs::place(operation, plan_.span(slice, {part, 1}).first);
        for (const Element found : held(step, slice, {part, 1})) {
            differences |= found ^ expected;
            expected += factor;
        }
    }
    return differences == 0;
}

ByteView WorkArea::outgoing(const Step& step, std::uint64_t slice) {
    return bytes_in(held(step, slice, step.send.value().parts));
}

}  // namespace rnicsim::collective
