/* polynomials.cl: the output of scripts/fit-polynomials.py. */

/* exp(r) = 1 + r + r^2 p(r). x is in [-0.347, 0.347]. */
__for(T: float)
T __exp_polynomial(T x) {
    T p = 0x1.6b6374p-10f;
    p = mad(p, x, 0x1.1228fp-7f);
    p = mad(p, x, 0x1.555724p-5f);
    p = mad(p, x, 0x1.5554aep-3f);
    return mad(p, x, 0x1.fffffep-2f);
}

__for(T: double)
T __exp_polynomial(T x) {
    T p = 0x1.ae7b2c95a0752p-26;
    p = mad(p, x, 0x1.28a2d1492d686p-22);
    p = mad(p, x, 0x1.71de7e3328dbdp-19);
    p = mad(p, x, 0x1.a019a66950513p-16);
    p = mad(p, x, 0x1.a01a01798b76cp-13);
    p = mad(p, x, 0x1.6c16c17f3d7f2p-10);
    p = mad(p, x, 0x1.1111111118217p-7);
    p = mad(p, x, 0x1.55555555520eap-5);
    p = mad(p, x, 0x1.555555555553dp-3);
    return mad(p, x, 0x1.0000000000005p-1);
}

/* log(1 + f) = f + f^2 p(f). x is in [-0.2929, 0.4142]. */
__for(T: float)
T __log_polynomial(T x) {
    T p = -0x1.325abp-4f;
    p = mad(p, x, 0x1.06b52p-3f);
    p = mad(p, x, -0x1.0fa384p-3f);
    p = mad(p, x, 0x1.22b8bep-3f);
    p = mad(p, x, -0x1.5422bp-3f);
    p = mad(p, x, 0x1.99a016p-3f);
    p = mad(p, x, -0x1.000432p-2f);
    p = mad(p, x, 0x1.555558p-2f);
    return mad(p, x, -0x1.fffff8p-2f);
}

/* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 p(s^2). x is in [0, 0.02944]. */
__for(T: float)
T __atanh_polynomial(T x) {
    T p = 0x1.dfbc7p-3f;
    p = mad(p, x, 0x1.2451d6p-2f);
    return mad(p, x, 0x1.999a02p-2f);
}

__for(T: double)
T __atanh_polynomial(T x) {
    T p = 0x1.0e5947d226eefp-3;
    p = mad(p, x, 0x1.0f7d46757259dp-3);
    p = mad(p, x, 0x1.3b1f0bbbc38bcp-3);
    p = mad(p, x, 0x1.745ce92082f44p-3);
    p = mad(p, x, 0x1.c71c722fe74f2p-3);
    p = mad(p, x, 0x1.2492492455c55p-2);
    return mad(p, x, 0x1.9999999999b45p-2);
}

/* sin(s) = s + s^3 p(s^2). x is in [0, 0.6487]. */
__for(T: float)
T __sin_polynomial(T x) {
    T p = -0x1.98e06ep-13f;
    p = mad(p, x, 0x1.11060cp-7f);
    return mad(p, x, -0x1.555542p-3f);
}

__for(T: double)
T __sin_polynomial(T x) {
    T p = 0x1.5d5e2fa660196p-33;
    p = mad(p, x, -0x1.ae5dae8397f3dp-26);
    p = mad(p, x, 0x1.71de348ad6d5fp-19);
    p = mad(p, x, -0x1.a01a019afd23dp-13);
    p = mad(p, x, 0x1.111111110efafp-7);
    return mad(p, x, -0x1.5555555555543p-3);
}

/* cos(s) = 1 + s^2 p(s^2). x is in [0, 0.6487]. */
__for(T: float)
T __cos_polynomial(T x) {
    T p = 0x1.9993d6p-16f;
    p = mad(p, x, -0x1.6c0afap-10f);
    p = mad(p, x, 0x1.555548p-5f);
    return mad(p, x, -0x1p-1f);
}

__for(T: double)
T __cos_polynomial(T x) {
    T p = -0x1.8f6b1aafd47e6p-37;
    p = mad(p, x, 0x1.1ee966efea015p-29);
    p = mad(p, x, -0x1.27e4f741e837p-22);
    p = mad(p, x, 0x1.a01a019b95897p-16);
    p = mad(p, x, -0x1.6c16c16c145cp-10);
    p = mad(p, x, 0x1.5555555555546p-5);
    return mad(p, x, -0x1p-1);
}

/* asin(s) = s + s^3 p(s^2). x is in [0, 0.25]. */
__for(T: float)
T __asin_polynomial(T x) {
    T p = 0x1.58f46p-5f;
    p = mad(p, x, 0x1.8caecep-6f);
    p = mad(p, x, 0x1.747212p-5f);
    p = mad(p, x, 0x1.330246p-4f);
    return mad(p, x, 0x1.5555c8p-3f);
}

__for(T: double)
T __asin_polynomial(T x) {
    T p = 0x1.04975b2137fa3p-5;
    p = mad(p, x, -0x1.075a90079030dp-6);
    p = mad(p, x, 0x1.3e5cdb40af60fp-6);
    p = mad(p, x, 0x1.ae2946e15bc09p-8);
    p = mad(p, x, 0x1.8e7ce740fc94ep-7);
    p = mad(p, x, 0x1.c70876a6feda2p-7);
    p = mad(p, x, 0x1.1c6b575742861p-6);
    p = mad(p, x, 0x1.6e89fd4d337c6p-6);
    p = mad(p, x, 0x1.f1c72bdb3836fp-6);
    p = mad(p, x, 0x1.6db6db438bf1dp-5);
    p = mad(p, x, 0x1.333333336d0c6p-4);
    return mad(p, x, 0x1.5555555555399p-3);
}

/* atan(s) = s + s^3 p(s^2). x is in [0, 1]. */
__for(T: float)
T __atan_polynomial(T x) {
    T p = 0x1.747062p-9f;
    p = mad(p, x, -0x1.06f59p-6f);
    p = mad(p, x, 0x1.5dbd24p-5f);
    p = mad(p, x, -0x1.338896p-4f);
    p = mad(p, x, 0x1.b40856p-4f);
    p = mad(p, x, -0x1.22ef6ap-3f);
    p = mad(p, x, 0x1.99759cp-3f);
    return mad(p, x, -0x1.5554cap-2f);
}

__for(T: double)
T __atan_polynomial(T x) {
    T p = -0x1.4a2bb05843febp-16;
    p = mad(p, x, 0x1.c824eb3657937p-13);
    p = mad(p, x, -0x1.2aced437a67e3p-10);
    p = mad(p, x, 0x1.f0e78059cda5ep-9);
    p = mad(p, x, -0x1.291161f6fd573p-7);
    p = mad(p, x, 0x1.1397e6863be52p-6);
    p = mad(p, x, -0x1.a499fbade7921p-6);
    p = mad(p, x, 0x1.16206c65d806dp-5);
    p = mad(p, x, -0x1.4eb75e17df564p-5);
    p = mad(p, x, 0x1.7ea4ed9c4deffp-5);
    p = mad(p, x, -0x1.ad1d3c54bf2d9p-5);
    p = mad(p, x, 0x1.e17286e0dc9d3p-5);
    p = mad(p, x, -0x1.1108135f59fabp-4);
    p = mad(p, x, 0x1.3b129f8d3ac9fp-4);
    p = mad(p, x, -0x1.745d00489bd71p-4);
    p = mad(p, x, 0x1.c71c707e39cbdp-4);
    p = mad(p, x, -0x1.2492491f00d45p-3);
    p = mad(p, x, 0x1.9999999980c54p-3);
    return mad(p, x, -0x1.555555555541ap-2);
}

/* sinh(s) = s + s^3 p(s^2). x is in [0, 1]. */
__for(T: float)
T __sinh_polynomial(T x) {
    T p = 0x1.ab3fdp-13f;
    p = mad(p, x, 0x1.10f768p-7f);
    return mad(p, x, 0x1.555598p-3f);
}

__for(T: double)
T __sinh_polynomial(T x) {
    T p = 0x1.b52ea7510497dp-41;
    p = mad(p, x, 0x1.6118dfb2fe615p-33);
    p = mad(p, x, 0x1.ae646b4cd4e38p-26);
    p = mad(p, x, 0x1.71de3a4056daap-19);
    p = mad(p, x, 0x1.a01a01a0318d3p-13);
    p = mad(p, x, 0x1.111111111104p-7);
    return mad(p, x, 0x1.5555555555556p-3);
}

/* erf(s) = s + s p(s^2). x is in [0, 1]. */
__for(T: float)
T __erf_polynomial(T x) {
    T p = -0x1.26e382p-11f;
    p = mad(p, x, 0x1.422988p-8f);
    p = mad(p, x, -0x1.b59cd2p-6f);
    p = mad(p, x, 0x1.ce08aap-4f);
    p = mad(p, x, -0x1.81267p-2f);
    return mad(p, x, 0x1.06eba2p-3f);
}

__for(T: double)
T __erf_polynomial(T x) {
    T p = -0x1.aadfed8c5cab7p-31;
    p = mad(p, x, 0x1.d6d1129df1c7dp-27);
    p = mad(p, x, -0x1.5bfb9f8386962p-23);
    p = mad(p, x, 0x1.b97dc7cd14904p-20);
    p = mad(p, x, -0x1.f4ca130bd4b37p-17);
    p = mad(p, x, 0x1.f9a2b66c1a28p-14);
    p = mad(p, x, -0x1.c02db00a4932ep-11);
    p = mad(p, x, 0x1.565bccf79918cp-8);
    p = mad(p, x, -0x1.b82ce311eba5fp-6);
    p = mad(p, x, 0x1.ce2f21a04082ep-4);
    p = mad(p, x, -0x1.812746b0379b1p-2);
    return mad(p, x, 0x1.06eba8214db68p-3);
}

/* erfc(a) = exp(a p(a - 2)), for a from 1 to 4. x is in [-1, 2]. */
__for(T: float)
T __erf_tail_polynomial(T x) {
    T p = 0x1.be6e14p-13f;
    p = mad(p, x, -0x1.19ee7ap-10f);
    p = mad(p, x, 0x1.77a1dap-8f);
    p = mad(p, x, -0x1.ca1cc4p-6f);
    p = mad(p, x, -0x1.bc5652p-1f);
    return mad(p, x, -0x1.575b32p+1f);
}

/* erfc(a) = exp(a p(a - 2)), for a from 1 to 6. x is in [-1, 4]. */
__for(T: double)
T __erf_tail_polynomial(T x) {
    T p = -0x1.292629e572ed6p-37;
    p = mad(p, x, 0x1.31110605a09cbp-34);
    p = mad(p, x, -0x1.c71bd17b47e29p-33);
    p = mad(p, x, 0x1.474db69f5c626p-34);
    p = mad(p, x, 0x1.5553b786aefe7p-29);
    p = mad(p, x, -0x1.426c245bdfc1fp-26);
    p = mad(p, x, 0x1.98d216b5c019cp-24);
    p = mad(p, x, -0x1.869b6784a231cp-22);
    p = mad(p, x, 0x1.f3fdaa4791deep-21);
    p = mad(p, x, 0x1.816bee1f9abp-24);
    p = mad(p, x, -0x1.5e686267cd713p-16);
    p = mad(p, x, 0x1.735db5f0b67a5p-13);
    p = mad(p, x, -0x1.1cd5eb339f677p-10);
    p = mad(p, x, 0x1.786e4f5e1c882p-8);
    p = mad(p, x, -0x1.c9fadda9a9384p-6);
    p = mad(p, x, -0x1.bc5630f3f87cep-1);
    return mad(p, x, -0x1.575b329b1f515p+1);
}

/* erfc(a) = exp(-a^2) p((a - 3) / (a + 3)) / (1 + 2 a). x is in [-1, 0.81]. */
__for(T: float)
T __erfc_polynomial(T x) {
    T p = -0x1.7b8738p-13f;
    p = mad(p, x, -0x1.36b39p-11f);
    p = mad(p, x, 0x1.0a4d5cp-9f);
    p = mad(p, x, 0x1.3c7774p-9f);
    p = mad(p, x, -0x1.86f7f6p-6f);
    p = mad(p, x, 0x1.17ec1cp-4f);
    p = mad(p, x, -0x1.e87132p-4f);
    p = mad(p, x, 0x1.09815cp-3f);
    p = mad(p, x, -0x1.85a6ep-5f);
    p = mad(p, x, -0x1.15c072p-3f);
    return mad(p, x, 0x1.40c524p+0f);
}

__for(T: double)
T __erfc_polynomial(T x) {
    T p = -0x1.1c26174282ce8p-28;
    p = mad(p, x, -0x1.1fbf804a9b2f2p-27);
    p = mad(p, x, 0x1.18b20b8ef8779p-25);
    p = mad(p, x, 0x1.889856e0a9537p-24);
    p = mad(p, x, -0x1.18e1514b2ad6cp-23);
    p = mad(p, x, -0x1.446dccaf2e17bp-21);
    p = mad(p, x, 0x1.76773a475c367p-22);
    p = mad(p, x, 0x1.d0d89a97d2027p-19);
    p = mad(p, x, -0x1.868e4e152ae2dp-21);
    p = mad(p, x, -0x1.5128e96301ee8p-16);
    p = mad(p, x, 0x1.4c0fc1a816328p-18);
    p = mad(p, x, 0x1.06597ecc0574bp-13);
    p = mad(p, x, -0x1.b91220aa36c9bp-14);
    p = mad(p, x, -0x1.98db47e5e0a8fp-11);
    p = mad(p, x, 0x1.ef1bdc6d66abap-10);
    p = mad(p, x, 0x1.4b884dfd15d2bp-9);
    p = mad(p, x, -0x1.8574c40a7046cp-6);
    p = mad(p, x, 0x1.17ca28781715ap-4);
    p = mad(p, x, -0x1.e88b803a4e0aap-4);
    p = mad(p, x, 0x1.098366a5b3d5fp-3);
    p = mad(p, x, -0x1.85a15c58aa1fep-5);
    p = mad(p, x, -0x1.15c084bb9e8ddp-3);
    return mad(p, x, 0x1.40c522d7e4987p+0);
}

/* 1 / gamma(1 + r) = 1 + r p(r). x is in [-0.5, 0.5]. */
__for(T: float)
T __gamma_polynomial(T x) {
    T p = -0x1.209eecp-10f;
    p = mad(p, x, 0x1.d1d40cp-8f);
    p = mad(p, x, -0x1.3b9d0cp-7f);
    p = mad(p, x, -0x1.598a68p-5f);
    p = mad(p, x, 0x1.551268p-3f);
    p = mad(p, x, -0x1.5817bep-5f);
    p = mad(p, x, -0x1.4fcf4p-1f);
    return mad(p, x, 0x1.2788dp-1f);
}

__for(T: double)
T __gamma_polynomial(T x) {
    T p = -0x1.af6155e2bd02bp-23;
    p = mad(p, x, 0x1.316bfa7e7fef6p-20);
    p = mad(p, x, -0x1.5028bc6785cecp-20);
    p = mad(p, x, -0x1.51d53619659b8p-16);
    p = mad(p, x, 0x1.0c8aa84738adep-13);
    p = mad(p, x, -0x1.c364db768fa02p-13);
    p = mad(p, x, -0x1.3171136ad5845p-10);
    p = mad(p, x, 0x1.d919c510859aap-8);
    p = mad(p, x, -0x1.3b4af28379cb7p-7);
    p = mad(p, x, -0x1.59af103c16cfap-5);
    p = mad(p, x, 0x1.5512320b43977p-3);
    p = mad(p, x, -0x1.5815e8fa27684p-5);
    p = mad(p, x, -0x1.4fcf4026afa2bp-1);
    return mad(p, x, 0x1.2788cfc6fb619p-1);
}

/* log(gamma(a)) = (a - 1/2) log(a) - a + log(2 pi) / 2 + p(1 / a^2) / a. x is in [0, 0.01562]. */
__for(T: float)
T __stirling_polynomial(T x) {
    T p = -0x1.6a1b3cp-9f;
    return mad(p, x, 0x1.555546p-4f);
}

__for(T: double)
T __stirling_polynomial(T x) {
    T p = -0x1.ac0c4c929c19cp-10;
    p = mad(p, x, 0x1.b6883e8f6574bp-11);
    p = mad(p, x, -0x1.380cf3da887b3p-11);
    p = mad(p, x, 0x1.a019fa0fae01ep-11);
    p = mad(p, x, -0x1.6c16c16b25907p-9);
    return mad(p, x, 0x1.5555555555544p-4);
}
