"""A pydicom plug-in for the kinds of JPEG that Pillow lacks.

pydicom's own plug-ins for lossless JPEG are GPL (libjpeg), or end the process on a damaged file
(GDCM).
"""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

SYNTAXES = [uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1]
SYNTAXES += [*uid.JPEGLSTransferSyntaxes, uid.JPEG2000Lossless, uid.JPEG2000]
SYNTAXES += [uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K]
END_OF_IMAGE = b'\xff\xd9'


def is_available(syntax: str) -> bool:
    return True


def decode(stream: bytes, runner: DecodeRunner) -> bytes:
    if END_OF_IMAGE not in stream[-16:]:  # libjpeg would fill in the rest.
        raise ValueError('its compressed data are cut short')
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(stream)
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(stream)
        if runner.photometric_interpretation in ('YBR_ICT', 'YBR_RCT'):
            runner.set_option('photometric_interpretation', 'RGB')
    else:  # pydicom converts the colours, by the header.
        space = 'RGB' if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space)
    runner.set_option('planar_configuration', 0)
    runner.set_option('bits_allocated', 8 * pixels.itemsize)
    return pixels.tobytes()


for syntax in SYNTAXES:
    get_decoder(syntax).add_plugin('mmfwsrg', (__name__, 'decode'))
