#include <intel-pt.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "suites/pt/decode.h"

namespace pmuvet::pt {
namespace {

// A wrong trace can lead the decoder into a loop that needs no packets.
constexpr std::size_t kMostInstructionsPerByte = 1000;

pt_config Configure(perf::ByteView trace, const Errata& errata) {
  pt_config config;
  pt_config_init(&config);
  config.begin = const_cast<std::uint8_t*>(trace.data());  // decoders only read it
  config.end = config.begin + trace.size();
  const auto has = [&](const char* name) { return std::ranges::count(errata, name) != 0; };
  config.errata.apl11 = has("APL11");
  config.errata.apl12 = has("APL12");
  config.errata.bdm64 = has("BDM64");
  config.errata.bdm70 = has("BDM70");
  config.errata.skd007 = has("SKD007");
  config.errata.skd010 = has("SKD010");
  config.errata.skd022 = has("SKD022");
  config.errata.skl014 = has("SKL014");
  config.errata.skl168 = has("SKL168");
  config.errata.skz84 = has("SKZ84");
  return config;
}

std::optional<Damage> DamageOf(int status, std::uint64_t offset) {
  if (status >= 0 || status == -pte_eos) return std::nullopt;
  return Damage{offset, pt_errstr(pt_errcode(status)), status == -pte_bad_opc};
}

// Keeps what a packet needs from those before it.
class Translator {
 public:
  Packet Translate(const pt_packet& raw) {
    Packet packet = Fields(raw);
    if (packet.kind == Packet::kPsb) last_ip_ = 0;
    if (packet.kind == Packet::kPsb || packet.kind == Packet::kPsbEnd ||
        packet.kind == Packet::kOverflow) {
      in_psb_ = packet.kind == Packet::kPsb;
    }
    packet.in_psb = in_psb_;
    return packet;
  }

 private:
  Packet Address(Packet::Kind kind, const pt_packet_ip& ip) {
    const auto update = [&](unsigned bits) { return last_ip_ >> bits << bits | ip.ip; };
    if (ip.ipc == pt_ipc_suppressed) return {kind};
    if (ip.ipc == pt_ipc_update_16) last_ip_ = update(16);
    if (ip.ipc == pt_ipc_update_32) last_ip_ = update(32);
    if (ip.ipc == pt_ipc_update_48) last_ip_ = update(48);
    if (ip.ipc == pt_ipc_sext_48) last_ip_ = static_cast<std::int64_t>(ip.ip << 16) >> 16;
    if (ip.ipc == pt_ipc_full) last_ip_ = ip.ip;
    return {kind, last_ip_, 1};
  }

  Packet Fields(const pt_packet& raw) {
    const auto& in = raw.payload;
    switch (raw.type) {
      case ppt_psb:
        return {Packet::kPsb};
      case ppt_psbend:
        return {Packet::kPsbEnd};
      case ppt_tnt_8:
      case ppt_tnt_64:
        return {Packet::kTnt, in.tnt.payload, in.tnt.bit_size};
      case ppt_tip:
        return Address(Packet::kTip, in.ip);
      case ppt_tip_pge:
        return Address(Packet::kEnable, in.ip);
      case ppt_tip_pgd:
        return Address(Packet::kDisable, in.ip);
      case ppt_fup:
        return Address(Packet::kFup, in.ip);
      case ppt_tsc:
        return {Packet::kTsc, in.tsc.tsc};
      case ppt_tma:
        return {Packet::kTma, in.tma.ctc, in.tma.fc};
      case ppt_mtc:
        return {Packet::kMtc, in.mtc.ctc};
      case ppt_cyc:
        return {Packet::kCyc, in.cyc.value};
      case ppt_ptw:
        return {Packet::kPtw, in.ptw.payload, static_cast<std::uint16_t>(pt_ptw_size(in.ptw.plc))};
      case ppt_cfe:
        return {Packet::kCfe, in.cfe.vector, static_cast<std::uint16_t>(in.cfe.type)};
      case ppt_evd:
        return {Packet::kEvd, in.evd.payload, static_cast<std::uint16_t>(in.evd.type)};
      case ppt_mwait:
      case ppt_pwre:
      case ppt_pwrx:
      case ppt_exstop:
        return {Packet::kPower};
      case ppt_stop:
        return {Packet::kStop};
      case ppt_ovf:
        return {Packet::kOverflow};
      default:
        return {};
    }
  }

  std::uint64_t last_ip_ = 0;
  bool in_psb_ = false;
};

// Erratum SKD007: an OVF takes the place of all but the first byte of a CYC.
bool OverflowCutsCyc(perf::ByteView trace, std::uint64_t offset, const pt_packet& raw) {
  return raw.type == ppt_cyc && raw.size == 2 && offset + 2 < trace.size() &&
         trace[offset + 1] == 0x02 && trace[offset + 2] == 0xf3;
}

int CollectCode(dl_phdr_info* object, std::size_t /*size*/, void* ranges) {
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::uint64_t begin = object->dlpi_addr + segment.p_vaddr;
    static_cast<std::vector<CodeRange>*>(ranges)->push_back({begin, begin + segment.p_filesz});
  }
  return 0;
}

int ReadCode(std::uint8_t* buffer, std::size_t size, const pt_asid* /*space*/, std::uint64_t ip,
             void* ranges) {
  for (const CodeRange& code : *static_cast<std::vector<CodeRange>*>(ranges)) {
    if (!code.Contains(ip)) continue;
    size = std::min(size, code.end - ip);
    std::memcpy(buffer, reinterpret_cast<const void*>(ip), size);
    return static_cast<int>(size);
  }
  return -pte_nomap;
}

}  // namespace

PacketStream DecodePackets(perf::ByteView trace, const Errata& errata) {
  PacketStream stream;
  if (trace.empty()) return stream;
  const pt_config config = Configure(trace, errata);
  const std::unique_ptr<pt_packet_decoder, void (*)(pt_packet_decoder*)> decoder(
      pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
  if (!decoder) throw std::bad_alloc();
  Translator translator;
  std::uint64_t offset = 0;
  int status = pt_pkt_sync_forward(decoder.get());
  pt_pkt_get_offset(decoder.get(), &offset);
  stream.packets.reserve(trace.size() / 2);
  pt_packet raw;
  while (status >= 0 && (status = pt_pkt_next(decoder.get(), &raw, sizeof raw)) >= 0) {
    if (config.errata.skd007 && OverflowCutsCyc(trace, offset, raw)) {
      status = pt_pkt_next(decoder.get(), &raw, sizeof raw);  // the OVF's second byte, as a CYC
      raw = {.type = ppt_ovf, .size = 3};
    }
    if (raw.type != ppt_pad) {
      stream.packets.emplace_back(translator.Translate(raw)).offset = offset;
    }
    offset += raw.size;
  }
  stream.damage = DamageOf(status, offset);
  return stream;
}

Flow DecodeFlow(perf::ByteView trace, const Errata& errata) {
  Flow flow;
  if (trace.empty()) return flow;
  const pt_config config = Configure(trace, errata);
  const std::unique_ptr<pt_insn_decoder, void (*)(pt_insn_decoder*)> decoder(
      pt_insn_alloc_decoder(&config), pt_insn_free_decoder);
  if (!decoder) throw std::bad_alloc();
  std::vector<CodeRange> code;
  dl_iterate_phdr(CollectCode, &code);
  pt_image_set_callback(pt_insn_get_image(decoder.get()), ReadCode, &code);

  bool awaits_target = false;
  int status = pt_insn_sync_forward(decoder.get());
  for (std::size_t left = trace.size() * kMostInstructionsPerByte; status >= 0; --left) {
    if (left == 0) {
      status = -pte_bad_insn;
    } else if ((status & pts_event_pending) != 0) {
      pt_event event;
      status = pt_insn_event(decoder.get(), &event, sizeof event);
    } else {
      pt_insn instruction{};
      status = pt_insn_next(decoder.get(), &instruction, sizeof instruction);
      if (instruction.iclass == ptic_unknown) continue;
      if (awaits_target) flow.hops.back().to = instruction.ip;
      awaits_target = instruction.iclass != ptic_other && instruction.iclass != ptic_ptwrite;
      if (awaits_target) flow.hops.push_back({instruction.ip, 0});
    }
  }
  std::uint64_t offset = 0;
  pt_insn_get_offset(decoder.get(), &offset);
  flow.damage = DamageOf(status, offset);
  return flow;
}

}  // namespace pmuvet::pt
