/* Finds where each top-level element of a stream ends, so that the parser only ever sees whole ones. That
 * lets all connections share one parser, and holds input to its limits before any of it is parsed. */
#pragma once

#include "base/slice.h"

enum { XMPP_TAG_MAX = 16 * KiB, XMPP_DEPTH_MAX = 32 };

enum xmpp_frame {
    XMPP_FRAME_PARTIAL,     /* give the same bytes again, with more after them */
    XMPP_FRAME_SPACE,       /* between elements */
    XMPP_FRAME_DECLARATION, /* <?xml ... ?> */
    XMPP_FRAME_HEADER,      /* the stream's start tag */
    XMPP_FRAME_ELEMENT,
    XMPP_FRAME_END, /* the stream's end tag */
    /* After these the stream is beyond repair. */
    XMPP_FRAME_MALFORMED,
    XMPP_FRAME_RESTRICTED,
    XMPP_FRAME_TOO_LARGE,
    XMPP_FRAME_TAG_TOO_LARGE,
    XMPP_FRAME_TOO_DEEP,
};

/* Zeroed, it is at the start of a stream. */
struct xmpp_framer {
    bool has_header, in_cdata;
    uint32_t scanned; /* of the frame in hand; never within a tag */
    uint32_t depth;
    uint32_t open_tags[XMPP_DEPTH_MAX]; /* where their names begin */
};

/* What `bytes` begin with. `length` is set for a frame that is whole, and is at most `limit`. */
enum xmpp_frame xmpp_framer_next(struct xmpp_framer *framer, struct slice bytes, size_t limit,
                                 size_t *length);
