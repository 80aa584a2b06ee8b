#include "inspect/pcap.h"

enum { SNAPSHOT_BYTES = 262144 };

void pcap_write_header(struct writer *w)
{
    writer_le32(w, 0xa1b2c3d4);
    writer_le16(w, 2);
    writer_le16(w, 4);
    writer_le32(w, 0);
    writer_le32(w, 0);
    writer_le32(w, SNAPSHOT_BYTES);
    writer_le32(w, LINK_TYPE_RAW_IP);
}

void pcap_write_record(struct writer *w, uint64_t unix_ns, const struct frame *frame)
{
    uint32_t size = (uint32_t)frame_size(frame);

    writer_le32(w, (uint32_t)(unix_ns / NS_PER_S));
    writer_le32(w, (uint32_t)(unix_ns % NS_PER_S / NS_PER_US));
    writer_le32(w, size);
    writer_le32(w, size);
    frame_write(w, frame);
}
